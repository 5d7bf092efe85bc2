//! Finds the syntax that clinch compiles, and Cline does not or does otherwise.

use clinch_base::protocol::code::Code;
use clinch_base::protocol::facts::{ClineRuntime, Finding};
use deno_ast::swc::ast::{ClassMember, Decorator, JSXElement, JSXFragment};
use deno_ast::swc::common::Span;
use deno_ast::swc::ecma_visit::{Visit, VisitWith};
use deno_ast::{MediaType, ParsedSource};

use super::sites::{Site, SiteKind, Timing};

/// Reports only the first use of each kind of syntax.
pub fn of(parsed: &ParsedSource) -> impl Iterator<Item = Site> {
    let mut first = FirstUses::default();
    parsed.program().visit_with(&mut first);
    let help = "compile it before you ship it";
    let jsx = match parsed.media_type() {
        // Cline leaves these files to the runtime, and their import is reported.
        MediaType::Jsx => Finding {
            only_in: Some(ClineRuntime::Cli),
            ..Finding::new(
                Code::NotChecked,
                "in Cline's CLI, Bun compiles this JSX, and may need React for it",
                help,
            )
        },
        _ => Finding::new(Code::UnsupportedSyntax, "Cline cannot compile JSX", help),
    };
    let message = "a decorator of a class member may not work under Cline as it does in TypeScript";
    let decorator = Finding::new(Code::UnsupportedSyntax, message, help).mild();
    let site = |(span, finding): (Option<Span>, _)| {
        Some(Site {
            span: span?,
            when: Timing::Import,
            is_caught: false,
            kind: SiteKind::Fault(finding),
        })
    };
    [(first.jsx, jsx), (first.decorator, decorator)]
        .into_iter()
        .filter_map(site)
}

#[derive(Default)]
struct FirstUses {
    jsx: Option<Span>,
    decorator: Option<Span>,
}

impl Visit for FirstUses {
    fn visit_jsx_element(&mut self, element: &JSXElement) {
        self.jsx.get_or_insert(element.span);
    }

    fn visit_jsx_fragment(&mut self, fragment: &JSXFragment) {
        self.jsx.get_or_insert(fragment.span);
    }

    fn visit_class_member(&mut self, member: &ClassMember) {
        let decorators: &[Decorator] = match member {
            ClassMember::Method(method) => &method.function.decorators,
            ClassMember::ClassProp(property) => &property.decorators,
            _ => &[],
        };
        self.decorator = self
            .decorator
            .or(decorators.first().map(|first| first.span));
        member.visit_children_with(self);
    }
}
