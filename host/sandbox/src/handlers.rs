//! Bounds the host's search for an exception's handler, which fuel does not count.
//!
//! In each frame that it unwinds, the host tries the `catch` clauses around the call one by one. Wasm
//! allows 10,000 in each `try_table`, which would buy a guest hours with the default fuel.

use wasmparser::{Catch, FunctionBody, Operator, Parser, Payload};

/// The clauses that a throw may have to try in one frame. Compilers write about one for each level
/// of `try`.
const MAX_CLAUSES: usize = 64;

/// The error follows "the policy" in a message. What is malformed passes, since wasmtime refuses it.
pub(crate) fn check(component: &[u8]) -> Result<(), String> {
    let payloads = || Parser::new(0).parse_all(component).map_while(Result::ok);
    // Without a tag nothing can be thrown, which spares most components the reading of their code.
    if !payloads().any(|payload| matches!(payload, Payload::TagSection(_))) {
        return Ok(());
    }
    for payload in payloads() {
        if let Payload::CodeSectionEntry(function) = payload
            && is_over_the_limit(&function).unwrap_or(false)
        {
            return Err(format!(
                "has code inside more than {MAX_CLAUSES} `catch` clauses, which is over the limit; \
                 move the inner `try` blocks into a function of their own"
            ));
        }
    }
    Ok(())
}

fn is_over_the_limit(function: &FunctionBody<'_>) -> wasmparser::Result<bool> {
    // For each open block, the clauses that a throw in it may have to try.
    let mut blocks: Vec<usize> = Vec::new();
    for operator in function.get_operators_reader()? {
        let outer = blocks.last().copied().unwrap_or(0);
        match operator? {
            Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. } => {
                blocks.push(outer);
            }
            Operator::TryTable { try_table } => {
                let catches = try_table.catches;
                // The search ends at a clause that catches all, as C++ has for each destructor.
                let tried = catches.iter().position(catches_all).unwrap_or(outer + catches.len());
                if tried > MAX_CLAUSES {
                    return Ok(true);
                }
                blocks.push(tried);
            }
            Operator::End => _ = blocks.pop(),
            _ => {}
        }
    }
    Ok(false)
}

fn catches_all(clause: &Catch) -> bool {
    matches!(clause, Catch::All { .. } | Catch::AllRef { .. })
}
