//! Converts the loose forms in which models write a tool's input to the form of its schema. Each
//! function returns `None` for a form that it does not know.

use std::slice;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value, json};

use super::BuiltIn;

/// A field's name in the schema, and then its other names.
type Names = &'static [&'static str];

const PATH: Names = &["path", "file_path", "filePath"];
const LINES: [&str; 2] = ["start_line", "end_line"];

pub fn input(tool: BuiltIn, input: &Value) -> Option<Value> {
    Some(match tool {
        BuiltIn::ReadFiles => json!({ "files": files(input)? }),
        BuiltIn::SearchCodebase => {
            let queries = items(input, &["queries", "query", "regex", "pattern"]);
            let queries: Option<Vec<_>> = queries.iter().map(Value::as_str).collect();
            json!({ "queries": queries? })
        }
        BuiltIn::RunCommands => {
            let commands = items(input, &["commands"]).iter().map(command);
            json!({ "commands": join_here_documents(&commands.collect::<Option<Vec<_>>>()?) })
        }
        BuiltIn::FetchWebContent => {
            let requests = items(input, &["requests"]).iter().map(request);
            json!({ "requests": requests.collect::<Option<Vec<_>>>()? })
        }
        BuiltIn::Editor => {
            input.as_object()?;
            let optional: &[Names] = &[&["old_text"], &["new_text", "content"], &["insert_line"]];
            let mut edit = record(input, PATH, optional)?;
            edit.retain(|name, value| !(name == "old_text" && value.is_null()));
            edit.get_mut("insert_line").into_iter().for_each(number);
            edit.into()
        }
        BuiltIn::ApplyPatch => record(input, &["input", "patch"], &[])?.into(),
        BuiltIn::AskQuestion => record(input, &["question"], &[&["options"]])?.into(),
        BuiltIn::Skills => record(input, &["skill", "skill_name"], &[&["args"]])?.into(),
    })
}

fn field(input: &Value, names: Names) -> Option<&Value> {
    names.iter().find_map(|name| input.get(name))
}

/// Returns the items of a batch. It may be under one of `names` or bare, and a list or a single
/// item.
fn items(input: &Value, names: Names) -> &[Value] {
    match field(input, names).unwrap_or(input) {
        Value::Array(items) => items,
        item => slice::from_ref(item),
    }
}

/// Keeps only the known fields, under their names in the schema. A bare string stands for the main
/// field.
fn record(input: &Value, main: Names, others: &[Names]) -> Option<Map<String, Value>> {
    let value = field(input, main).or(input.is_string().then_some(input))?;
    let mut record = Map::from_iter([(main[0].to_owned(), value.clone())]);
    for names in others {
        record.extend(field(input, names).map(|value| (names[0].to_owned(), value.clone())));
    }
    Some(record)
}

/// Makes `"3"` and `3.0` into `3`.
fn number(value: &mut Value) {
    let number = value
        .as_f64()
        .or_else(|| value.as_str()?.trim().parse().ok());
    if let Some(whole) = number.filter(|number: &f64| number.fract() == 0.0) {
        *value = (whole as i64).into();
    }
}

fn files(input: &Value) -> Option<Vec<Map<String, Value>>> {
    let mut files: Vec<Map<_, _>> = Vec::new();
    for item in items(input, &["files", "file_paths", "paths"]) {
        if let Some(file) = record(item, PATH, &[&["start_line"], &["end_line"]]) {
            files.push(file);
            continue;
        }
        // A range as an item of its own belongs to the file before it.
        let file = files.last_mut()?;
        for (name, line) in item.as_object()? {
            if !LINES.contains(&name.as_str()) || file.insert(name.clone(), line.clone()).is_some()
            {
                return None;
            }
        }
    }
    let fields = files.iter_mut().flatten();
    let lines = fields.filter(|(name, _)| LINES.contains(&name.as_str()));
    lines.for_each(|(_, line)| number(line));
    Some(files)
}

fn request(item: &Value) -> Option<Map<String, Value>> {
    let mut request = record(item, &["url"], &[&["prompt"]])?;
    request.entry("prompt").or_insert("Read the page".into());
    Some(request)
}

/// A program with its arguments becomes a quoted command line, which is what guards look at.
fn command(item: &Value) -> Option<String> {
    let Some(program) = field(item, &["command", "cmd"]) else {
        return item.as_str().map(str::to_owned).or_else(|| listing(item));
    };
    let Some(args) = item.get("args") else {
        return program.as_str().map(str::to_owned);
    };
    let words = [program].into_iter().chain(args.as_array()?);
    shlex::try_join(words.map(Value::as_str).collect::<Option<Vec<_>>>()?).ok()
}

/// Turns the input of Cline's old `list_files` tool into an `ls` command.
fn listing(item: &Value) -> Option<String> {
    let is_recursive = item["recursive"] == true || item["recursive"] == "true";
    let flags = if is_recursive { "-ApR" } else { "-Ap" };
    shlex::try_join(["ls", flags, "--", item["path"].as_str()?]).ok()
}

/// Puts together a here-document that was sent one line to an item.
fn join_here_documents(mut commands: &[String]) -> Vec<String> {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?:^|[^<])<<-?[ \t]*(?:"([^"\n]+)"|'([^'\n]+)'|([A-Za-z0-9_./-]+))"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    let mut joined = Vec::new();
    while let Some(first) = commands.first() {
        let last = OPENING.captures(first).and_then(|opening| {
            let (_, [word]) = opening.extract();
            let is_closed = first.lines().any(|line| line.trim() == word);
            let closing = commands.iter().position(|item| item.trim() == word);
            closing.filter(|_| !is_closed)
        });
        let (whole, rest) = commands.split_at(last.unwrap_or(0) + 1);
        joined.push(whole.join("\n"));
        commands = rest;
    }
    joined
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_input(rng: &mut fastrand::Rng, depth: u32) -> Value {
        let names = "files paths path filePath start_line end_line queries query commands command \
                     cmd args requests url prompt old_text new_text content insert_line input skill";
        let names: Vec<_> = names.split_whitespace().collect();
        match rng.u8(..if depth == 0 { 4 } else { 8 }) {
            0 => rng.choice([json!(null), json!(2), json!(2.0)]).unwrap(),
            1..4 => json!(rng.choice(["a b", "3", "cat <<E", "E", " E", "cat <<'F'", "F"])),
            4 | 5 => (0..rng.usize(..5))
                .map(|_| random_input(rng, depth - 1))
                .collect(),
            _ => (0..rng.usize(..4))
                .map(|_| (*rng.choice(&names).unwrap(), random_input(rng, depth - 1)))
                .collect(),
        }
    }

    /// If it did, a tool would run something other than what the guards were shown.
    #[test]
    fn normalizing_twice_changes_nothing() {
        let mut rng = fastrand::Rng::with_seed(6);
        for _ in 0..5000 {
            let input = random_input(&mut rng, 3);
            for tool in BuiltIn::ALL {
                let once = tool.normalize(input.clone());
                assert_eq!(tool.normalize(once.clone()), once, "{tool:?} {input}");
            }
        }
    }
}
