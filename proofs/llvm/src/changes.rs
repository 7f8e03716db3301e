//! Which functions of a test depend on something that is not the same in its two versions. CHECK lines show neither
//! the data that a function reads nor, within its own block, the code that it calls.

use std::collections::{BTreeMap, HashMap};

use crate::ll::{Cursor, Module, Token, Tokens};

/// The tokens that define each global variable and alias. Each stands on one line.
fn globals<'t>(tokens: &'t Tokens<'t>) -> HashMap<&'t str, &'t [Token<'t>]> {
    let defined = |line: &'t [Token<'t>]| match *line {
        [Token::Global(name), Token::Mark('='), ..] => Some((name, line)),
        _ => None,
    };
    tokens.by_line().filter_map(defined).collect()
}

/// For each name that refers to a changed global or function, however indirectly, the one that changed. `has_changed`
/// knows the functions whose code is not the same.
pub(crate) fn dependents<'t>(
    tokens: &'t [Tokens<'t>; 2],
    modules: &'t [Module<'t>; 2],
    has_changed: impl Fn(&str) -> bool,
) -> HashMap<&'t str, &'t str> {
    let [old, new] = [globals(&tokens[0]), globals(&tokens[1])];
    let mut users: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    let mut note = |user, used| users.entry(used).or_default().push(user);
    for (user, function) in &modules[1].functions {
        function.iter().flat_map(|function| function.body.globals()).for_each(|used| note(*user, used));
    }
    for (&user, line) in &new {
        Cursor(&line[1..]).globals().for_each(|used| note(user, used));
    }
    let function_differs = |name: &str| match modules.each_ref().map(|module| module.function(name)) {
        [Some(Ok(before)), Some(Ok(after))] => {
            has_changed(name) || !before.says_the_same(&modules[0], after, &modules[1])
        }
        [None, None] => false,
        _ => true,
    };
    let changed = users.keys().filter(|&&name| old.get(name) != new.get(name) || function_differs(name));
    let (mut pending, mut causes) = (Vec::from_iter(changed.map(|&name| (name, name))), HashMap::new());
    while let Some((name, cause)) = pending.pop() {
        for &user in users.get(name).into_iter().flatten().filter(|&&user| user != cause) {
            if !causes.contains_key(user) {
                causes.insert(user, cause);
                pending.push((user, cause));
            }
        }
    }
    causes
}
