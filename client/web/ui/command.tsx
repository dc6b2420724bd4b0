import { useState } from "preact/hooks";

/** A shell command, ready to copy. */
export function Command({ text }: { text: string }) {
  const [copied, setCopied] = useState("");
  const copy = async (button: HTMLElement) => {
    try {
      await navigator.clipboard.writeText(text);
      setCopied(text);
    } catch {
      // Plain HTTP has no clipboard, so leave the text ready for Ctrl+C.
      getSelection()?.selectAllChildren(button.previousElementSibling ?? button);
    }
  };
  return (
    <div class="command">
      <code>{text}</code>
      <button onClick={(event) => void copy(event.currentTarget)}>
        {copied === text ? "Copied" : "Copy"}
      </button>
    </div>
  );
}
