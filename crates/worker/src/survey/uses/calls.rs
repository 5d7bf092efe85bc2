//! Works out when the code in a module's own functions runs, from where they are called.

use std::collections::{HashMap, HashSet};

use deno_ast::swc::ast::Id;

use crate::survey::sites::Timing;

/// A place in a module. Within a function, `when` supposes that the function is called on import.
#[derive(Clone)]
pub struct Moment {
    pub when: Timing,
    pub function: Option<Id>,
}

#[derive(Default)]
pub struct Calls {
    /// The calls that each function is sure to make. The key `None` is the module itself.
    by_caller: HashMap<Option<Id>, Vec<Call>>,
    asynchronous: HashSet<Id>,
}

struct Call {
    callee: Id,
    is_awaited: bool,
    when: Timing,
}

impl Calls {
    pub fn note(&mut self, callee: Id, is_awaited: bool, Moment { when, function }: Moment) {
        if when != Timing::Perhaps {
            let call = Call {
                callee,
                is_awaited,
                when,
            };
            self.by_caller.entry(function).or_default().push(call);
        }
    }

    pub fn note_async(&mut self, function: Id) {
        self.asynchronous.insert(function);
    }

    /// Gives the function that says when a place really runs.
    pub fn timing(self) -> impl Fn(Moment) -> Timing {
        let mut first_calls = HashMap::new();
        let mut queue = vec![(None, Timing::Import)];
        while let Some((function, when)) = queue.pop() {
            if first_calls
                .get(&function)
                .is_some_and(|known| *known <= when)
            {
                continue;
            }
            // Whoever keeps a promise may handle its failure later.
            let calls = (self.by_caller.get(&function).into_iter().flatten())
                .filter(|call| call.is_awaited || !self.asynchronous.contains(&call.callee));
            queue.extend(calls.map(|call| (Some(call.callee.clone()), when.max(call.when))));
            first_calls.insert(function, when);
        }
        move |Moment { when, function }| {
            (first_calls.get(&function)).map_or(Timing::Perhaps, |called| when.max(*called))
        }
    }
}
