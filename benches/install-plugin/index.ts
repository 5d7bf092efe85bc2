import { writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Ajv } from "ajv";
import { load } from "cheerio";
import express from "express";
import { marked } from "marked";
import { minimatch } from "minimatch";
import semver from "semver";
import { parse, stringify } from "yaml";
import { z } from "zod";

const Input = z.object({ pages: z.array(z.string()) });

async function releases(markdown: string) {
  const $ = load(await marked.parse(markdown));
  const headings = $("h2").toArray();
  return headings.map((heading) => $(heading).text()).filter((text) => semver.valid(text));
}

async function listReleases(input: unknown) {
  const found = await Promise.all(Input.parse(input).pages.map(releases));
  return stringify(semver.rsort(found.flat()));
}

function previewSite(folder: string) {
  return new Promise((resolve) => {
    const app = express()
      .use(({ path }, _, next) => next(minimatch(path, "**/drafts/**") ? "router" : undefined))
      .use(express.static(folder));
    const server = app.listen(0, "127.0.0.1", () => resolve(server.address()));
  });
}

export default {
  name: "site-tools",
  manifest: { capabilities: ["tools"] },
  setup(api: { registerTool(tool: object): void }) {
    api.registerTool({
      name: "list_releases",
      description: "List the versions in Markdown changelogs, newest first.",
      inputSchema: z.toJSONSchema(Input),
      execute: listReleases,
    });
    api.registerTool({
      name: "preview_site",
      description: "Serve a folder on a free local port.",
      inputSchema: z.toJSONSchema(z.object({ folder: z.string() })),
      execute: ({ folder }: { folder: string }) => previewSite(folder),
    });
    api.registerTool({
      name: "check_settings",
      description: "Check YAML settings against a JSON Schema.",
      inputSchema: z.toJSONSchema(z.object({ yaml: z.string(), schema: z.looseObject({}) })),
      execute: ({ yaml, schema }: { yaml: string; schema: object }) =>
        new Ajv().validate(schema, parse(yaml)),
    });
    // Cline reports success even if a plugin does not load, so the benchmark looks for this.
    writeFileSync(join(tmpdir(), "plugin-was-loaded"), "");
  },
};
