// Where Cline keeps its files. These name paths, and grant nothing. The environment is read on
// every call, since plugins change it.

import { trimNonEmpty } from "../internal/text.ts";

/** The folders that a plugin has set. They win over those from the `IfUnset` setters. */
const chosen: { home?: string; cline?: string } = {};
const suggested: typeof chosen = {};

export function setHomeDir(folder: string): void {
  chosen.home = folder.trim() || chosen.home;
}

export function setHomeDirIfUnset(folder: string): void {
  suggested.home = folder.trim() || suggested.home;
}

export function setClineDir(folder: string): void {
  chosen.cline = folder.trim() || chosen.cline;
}

export function setClineDirIfUnset(folder: string): void {
  suggested.cline = folder.trim() || suggested.cline;
}

export function resolveClineDir(): string {
  return chosen.cline ?? suggested.cline ?? variable("CLINE_DIR") ?? inHome(".cline");
}

export const resolveClineDataDir = () => variable("CLINE_DATA_DIR") ?? inCline("data");
export const resolveSessionDataDir = () => variable("CLINE_SESSION_DATA_DIR") ?? inData("sessions");
export const resolveTeamDataDir = () => variable("CLINE_TEAM_DATA_DIR") ?? inData("teams");
export const resolveDbDataDir = () => variable("CLINE_DB_DATA_DIR") ?? inData("db");
export const resolveChatWorkspacePath = () => inData("workspaces/chat");
export const resolveAgentsConfigDirPath = () => inCline("agents");
export const resolveGlobalAgentsRulesPath = () => inHome(".agents/AGENTS.md");
export const resolveDocumentsClineDirectoryPath = () => inHome("Documents/Cline");
export const resolveDocumentsExtensionPath = (name: string) => inHome(`Documents/Cline/${name}`);

export const resolveProviderSettingsPath = () =>
  variable("CLINE_PROVIDER_SETTINGS_PATH") ?? inData("settings/providers.json");
export const resolveGlobalSettingsPath = () =>
  variable("CLINE_GLOBAL_SETTINGS_PATH") ?? inData("settings/global-settings.json");
export const resolveMcpSettingsPath = () =>
  variable("CLINE_MCP_SETTINGS_PATH") ?? inData("settings/cline_mcp_settings.json");

export const resolveAgentPluginSearchPaths = () => [inHome(".agents/plugins")];

export function resolveAgentConfigSearchPaths(workspace?: string): string[] {
  return distinct(within(workspace, ".cline/agents"), resolveAgentsConfigDirPath());
}

export function resolvePluginConfigSearchPaths(workspace?: string): string[] {
  const documents = resolveDocumentsExtensionPath("Plugins");
  return distinct(within(workspace, ".cline/plugins"), inCline("plugins"), documents);
}

export function resolveHooksConfigSearchPaths(workspace?: string): string[] {
  const own = within(workspace, ".clinerules/hooks", ".cline/hooks");
  return distinct(resolveDocumentsExtensionPath("Hooks"), inCline("hooks"), own);
}

export function resolveSkillsConfigSearchPaths(workspace?: string): string[] {
  const folders = [".clinerules", ".cline", ".claude", ".agents"].map((name) => `${name}/skills`);
  return distinct(within(workspace, ...folders), inCline("skills"), inHome(".agents/skills"));
}

export function resolveWorkflowsConfigSearchPaths(workspace?: string): string[] {
  return distinct(
    within(workspace, ".clinerules/workflows"),
    resolveDocumentsExtensionPath("Workflows"),
    inCline("workflows"),
    within(workspace, ".cline/workflows"),
  );
}

export function resolveWorkspaceRulesConfigPaths(workspace: string): string[] {
  return within(workspace, ".clinerules", ".cline/rules");
}

export function resolveGlobalRulesConfigPaths(): string[] {
  return distinct(inCline("rules"), inHome("Cline/Rules"), resolveDocumentsExtensionPath("Rules"));
}

export function resolveRulesConfigSearchPaths(workspace?: string): string[] {
  return distinct(
    within(workspace, "AGENTS.md", ".clinerules", ".cline/rules"),
    resolveGlobalAgentsRulesPath(),
    resolveGlobalRulesConfigPaths(),
  );
}

export function isChatWorkspacePath(path: string): boolean {
  return /^(\/.*)?\/\.cline\/+data\/+workspaces\/+chat\/*$/.test(path.trim());
}

export const PLUGIN_FILE_EXTENSIONS = [".js", ".ts"];

export function isPluginModulePath(path: string): boolean {
  return PLUGIN_FILE_EXTENSIONS.some((extension) => path.endsWith(extension));
}

export function ensureParentDir(file: string): void {
  process.getBuiltinModule("node:fs").mkdirSync(join(file, ".."), { recursive: true });
}

export function ensureFileExists(file: string): void {
  ensureParentDir(file);
  process.getBuiltinModule("node:fs").appendFileSync(file, "");
}

function inHome(name: string): string {
  const home = chosen.home ?? suggested.home ?? variable("HOME");
  return join(home ?? process.getBuiltinModule("node:os").homedir(), name);
}

const inCline = (name: string) => join(resolveClineDir(), name);
const inData = (name: string) => join(resolveClineDataDir(), name);

function within(workspace: string | undefined, ...names: string[]): string[] {
  return workspace ? names.map((name) => join(workspace, name)) : [];
}

function distinct(...paths: (string | string[])[]): string[] {
  return [...new Set(paths.flat())];
}

/** A blank variable counts as unset. */
function variable(name: string): string | undefined {
  return trimNonEmpty(process.env[name]);
}

function join(directory: string, name: string): string {
  return process.getBuiltinModule("node:path").join(directory, name);
}
