//! What a policy's test of jobs makes of one task.

use std::sync::Arc;
use std::time::Duration;

use heddle_grammar::Expr;
use heddle_units::{Quantity, parse_duration};

use super::Needs;
use crate::api::TAG;
use crate::world::{World, evaluate};

impl Needs {
    /// For an expression that [`TestOf::Jobs`](crate::policy::TestOf::Jobs) has parsed.
    pub(crate) fn passes(&self, world: &World, expr: &Expr) -> bool {
        evaluate(expr, &|test| match test.key().unwrap_or_default() {
            "user" => !self.user.is_empty() && text_passes(test, &self.user),
            "queue" => self.queue_passes(world, test),
            "priority" => priority_passes(test, self.priority),
            "gang" => flag_passes(test, self.is_of_gang),
            "time-limit" => self.time_limit.is_some_and(|it| duration_passes(test, it)),
            "checkpoint" => self.checkpoint.is_some_and(|it| duration_passes(test, it)),
            key => flag_passes(test, key.strip_prefix(TAG).is_some_and(|tag| self.has_tag(tag))),
        })
    }

    /// The class of work that the trust policy keeps it in.
    pub(crate) fn find_class(&self, world: &World) -> Option<Arc<str>> {
        let class = world.work_classes().iter().find(|class| self.passes(world, &class.jobs))?;
        if class.is_per_user {
            return Some(format!("{}/{}", class.name, self.user).into());
        }
        Some(Arc::clone(&class.name))
    }

    /// Only leaves have jobs, so a queue's name stands for its subtree.
    fn queue_passes(&self, world: &World, test: &Expr) -> bool {
        let queues = world.queues();
        match test {
            Expr::OneOf(_, paths) => {
                let mut named = paths.iter().filter_map(|path| queues.get(path));
                named.any(|named| queues.chain(self.queue).any(|own| own == named))
            }
            _ => text_passes(test, &queues[self.queue].path),
        }
    }

    fn has_tag(&self, tag: &str) -> bool {
        self.tags.iter().chain(&self.job_tags).any(|own| own == tag)
    }
}

// In each of these the last arm is `has`, since the parser has refused the other tests.

fn text_passes(test: &Expr, text: &str) -> bool {
    match test {
        Expr::OneOf(_, literals) => literals.iter().any(|literal| literal == text),
        Expr::Matches(_, pattern) => pattern.is_match(text),
        _ => true,
    }
}

fn priority_passes(test: &Expr, priority: i32) -> bool {
    match test {
        Expr::OneOf(_, literals) => literals.iter().any(|literal| literal.parse() == Ok(priority)),
        Expr::Order(_, comparison, bound) => {
            let own = Quantity::from_units(priority.into(), 1);
            bound.number().is_some_and(|bound| comparison.accepts(own.cmp(&bound)))
        }
        _ => true,
    }
}

fn duration_passes(test: &Expr, duration: Duration) -> bool {
    match test {
        Expr::OneOf(_, literals) => literals.iter().any(|it| parse_duration(it) == Ok(duration)),
        Expr::Order(_, comparison, bound) => {
            bound.duration().is_some_and(|bound| comparison.accepts(duration.cmp(&bound)))
        }
        _ => true,
    }
}

fn flag_passes(test: &Expr, is_set: bool) -> bool {
    match test {
        Expr::OneOf(_, literals) => {
            literals.iter().any(|literal| literal.eq_ignore_ascii_case("true") == is_set)
        }
        _ => is_set,
    }
}
