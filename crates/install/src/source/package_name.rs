//! The names of npm packages.

/// Follows npm's rules closely enough, and never accepts a name that would leave `node_modules`.
pub fn is_package_name(name: &str) -> bool {
    let is_part = |part: &str| {
        let is_safe = |c: char| c.is_ascii_alphanumeric() || "-._~!*'()".contains(c);
        !part.is_empty()
            && !part.starts_with('.')
            && part != "node_modules"
            && part.chars().all(is_safe)
    };
    match name.strip_prefix('@').map(|scoped| scoped.split_once('/')) {
        Some(parts) => parts.is_some_and(|(scope, name)| is_part(scope) && is_part(name)),
        None => is_part(name),
    }
}

/// Splits `name@rest`, where the name may have a scope.
pub fn split_name(spec: &str) -> (&str, &str) {
    match spec.match_indices('@').find(|(index, _)| *index > 0) {
        Some((index, _)) => (&spec[..index], &spec[index + 1..]),
        None => (spec, ""),
    }
}
