import type { Series } from "@proto/history_pb";
import { methodChanged } from "../lib/method";
import { Banner } from "./badge";

export function MethodChange({ series }: { series: (Series | undefined)[] }) {
  if (!methodChanged(series)) return null;
  return (
    <Banner tone="quiet">
      <strong>The timing method changed in tandem 0.5.</strong> Older results are shown separately,
      and are not comparable with newer ones.
    </Banner>
  );
}
