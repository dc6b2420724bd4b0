import { useEffect } from "preact/hooks";
import { useSession } from "../api/session";
import { distinct } from "../lib/lists";
import { go, href, replaceParams, useProject, useRoute } from "../lib/route";

/** A job's id says nothing of its project, so its page puts that in the URL for its links. */
export function useAdoptedProject(project: string | undefined): void {
  const named = useProject() || "default";
  useEffect(() => {
    if (project && project !== named)
      replaceParams({ project: project === "default" ? "" : project });
  }, [project, named]);
}

export function ProjectChoice() {
  const { page, id, params } = useRoute();
  const project = params.project || "default";
  const known = useSession().facets?.projects ?? [];
  const [only] = known;
  useEffect(() => {
    if (only && !params.project && !id && !known.includes("default"))
      replaceParams({ project: only });
  }, [only, params.project, id]);
  const projects = distinct([...known, project]);
  if (projects.length < 2 && project === "default") return null;
  return (
    <select
      aria-label="Project"
      value={project}
      onChange={(event) => go(href(id ? "" : page, { project: event.currentTarget.value }))}
    >
      {projects.map((name) => (
        <option key={name}>{name}</option>
      ))}
    </select>
  );
}
