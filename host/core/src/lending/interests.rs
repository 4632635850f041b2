//! What a policy must see, with its tests parsed.

use std::sync::Arc;

use heddle_grammar::Expr;

use crate::api::sharing::Interests;
use crate::api::{Error, reads_user};
use crate::world::{World, check_types};

#[derive(Default)]
pub(crate) struct ParsedInterests {
    pub(super) asked: Interests,
    /// One for each of `asked.nodes`.
    pub(super) nodes: Vec<Arc<Expr>>,
    /// One for each of `asked.jobs`.
    pub(super) jobs: Vec<Arc<Expr>>,
}

impl ParsedInterests {
    pub(crate) fn new(world: &World, asked: &Interests) -> Result<Self, Error> {
        let [nodes, jobs] = asked.parse_tests()?;
        for expr in &nodes {
            check_types(world.attributes(), expr)?;
        }
        Ok(Self { asked: asked.clone(), nodes, jobs })
    }

    pub(crate) fn read_users(&self) -> bool {
        self.jobs.iter().any(|expr| reads_user(expr))
    }

    /// Whether a task that starts or ends can change the view.
    pub(super) fn follow_work(&self) -> bool {
        self.asked.usage || self.asked.loans || self.asked.demand
    }
}
