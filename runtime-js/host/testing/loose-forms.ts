// The other forms in which Cline takes the input of its own tools. Hooks get each as the model
// wrote it.

/** Lists inputs that mean the same as this one, which has the tool's documented form. */
export function looseForms(tool: string, input: unknown): unknown[] {
  const fields = Object(input);
  switch (tool) {
    case "run_commands":
      return commandForms(fields.commands);
    case "read_files":
      return fileForms(fields.files);
    case "search_codebase":
      return [fields.queries, ...ifSingle(fields.queries, (query) => [query, { queries: query }])];
    case "apply_patch":
      return [fields.input];
    default:
      return [];
  }
}

function commandForms(commands: string[]): unknown[] {
  const single = (command: string) => [
    command,
    { command },
    { cmd: command },
    { commands: command },
  ];
  return [...ifSingle(commands, single), commands];
}

function fileForms(files: { path: string }[]): unknown[] {
  const under = (key: string) => files.map(({ path, ...range }) => ({ [key]: path, ...range }));
  const forms = [
    files,
    { paths: files },
    { files: under("file_path") },
    { files: under("filePath") },
  ];
  const ofOne = ifSingle(files, (file) => [file, { files: file }]);
  // A bare path cannot say which lines to read.
  if (files.some((file) => Object.keys(file).length > 1)) return [...ofOne, ...forms];
  const paths = files.map(({ path }) => path);
  const ofPaths = [paths, { files: paths }, { paths }, { file_paths: paths }];
  return [...ifSingle(paths, (path) => [path, { files: path }]), ...ofOne, ...ofPaths, ...forms];
}

function ifSingle<Item>(items: Item[], forms: (item: Item) => unknown[]): unknown[] {
  return items.length === 1 ? items.flatMap(forms) : [];
}
