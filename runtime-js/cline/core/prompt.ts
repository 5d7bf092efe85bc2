// The system prompt of a coding agent.

interface PromptOptions {
  workspaceRoot?: string;
  rootPath?: string;
  platform?: string;
  ide?: string;
  mode?: string;
  rules?: string;
  /** This replaces the whole prompt. */
  overridePrompt?: string;
}

const ROLE = `You are a software engineer, working in the user's project through tools.

- Read the code that a change touches before you make it, and follow its conventions.
- Put independent reads, searches and commands in one call.
- Do what was asked, and no more. Check the result where you can, as by running the tests.
- If a tool is refused, say so rather than look for another way to do the same thing.`;

const ENDINGS: Record<string, string> = {
  act: "When you are done, reply without a tool call: say what changed, and what you could not check.",
  plan: "You are planning. Change no file and run nothing that has effects. End with a plan, in steps.",
  yolo: "Nobody is there to answer questions. When you are done, call submit_and_exit if you have it.",
};

export function buildClineSystemPrompt(options: PromptOptions = {}): string {
  const { mode = "act", rules, overridePrompt } = options;
  if (overridePrompt?.trim()) return overridePrompt.trim();
  const facts = Object.entries({
    "Working directory": options.workspaceRoot ?? options.rootPath,
    Platform: options.platform,
    Editor: options.ide,
    Date: new Date().toDateString(),
  }).flatMap(([name, value]) => (value ? [`${name}: ${value}`] : []));
  const sections = [ROLE, ENDINGS[mode] ?? ENDINGS.act, facts.join("\n"), rules?.trim()];
  return sections.filter(Boolean).join("\n\n");
}
