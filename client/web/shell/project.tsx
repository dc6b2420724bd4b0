// Chooses the current project, which is a parameter of the URL.

import { useEffect } from "preact/hooks";
import { useSession } from "../api/session";
import { distinct } from "../lib/lists";
import { go, href, replaceParams, useProject, useRoute } from "../lib/route";

/** Puts a loaded item's project in the URL, so that the page's links stay in that project. */
export function useProjectInUrl(project: string | undefined): void {
  const named = useProject() || "default";
  useEffect(() => {
    if (project && project !== named)
      replaceParams({ project: project === "default" ? "" : project });
  }, [project, named]);
}

export function ProjectSelect() {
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
