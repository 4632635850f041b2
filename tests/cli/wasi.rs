//! What a guest gets from WASI, through components that call it directly.

use serde_json::Value;
use wit_component::{ComponentEncoder, StringEncoding};

use crate::{Output, ROOT, folder_with, heddle_in};

/// A version that the host does not name, as a toolchain's may be.
const WASI: &str = "
package wasi:io@0.2.3 {
  interface error { resource error; }
  interface poll { resource pollable { ready: func() -> bool; block: func(); } }
  interface streams {
    use error.{error};
    variant stream-error { last-operation-failed(error), closed }
    resource output-stream { write: func(contents: list<u8>) -> result<_, stream-error>; }
  }
}
package wasi:cli@0.2.3 {
  interface stdout { use wasi:io/streams@0.2.3.{output-stream}; get-stdout: func() -> output-stream; }
}
package wasi:clocks@0.2.3 {
  interface wall-clock { record datetime { seconds: u64, nanoseconds: u32 } now: func() -> datetime; }
  interface monotonic-clock { use wasi:io/poll@0.2.3.{pollable}; subscribe-duration: func(when: u64) -> pollable; }
}
package wasi:random@0.2.3 { interface random { get-random-u64: func() -> u64; } }
package wasi:sockets@0.2.3 { interface instance-network { resource network; instance-network: func() -> network; } }
world with-wasi {
  include heddle:policy/sharing-policy@0.1.0;
  import wasi:cli/stdout@0.2.3;
  import wasi:clocks/wall-clock@0.2.3;
  import wasi:clocks/monotonic-clock@0.2.3;
  import wasi:random/random@0.2.3;
  import wasi:sockets/instance-network@0.2.3;
}";

const IMPORTS: &str = r#"(module
  (import "wasi:cli/stdout@0.2.3" "get-stdout" (func $stdout (result i32)))
  (import "wasi:io/streams@0.2.3" "[method]output-stream.write" (func $write (param i32 i32 i32 i32)))
  (import "wasi:io/poll@0.2.3" "[method]pollable.block" (func $block (param i32)))
  (import "wasi:io/poll@0.2.3" "[method]pollable.ready" (func $ready (param i32) (result i32)))
  (import "wasi:clocks/wall-clock@0.2.3" "now" (func $clock (param i32)))
  (import "wasi:clocks/monotonic-clock@0.2.3" "subscribe-duration" (func $timer (param i64) (result i32)))
  (import "wasi:random/random@0.2.3" "get-random-u64" (func $random (result i64)))
  (import "wasi:sockets/instance-network@0.2.3" "instance-network" (func $network (result i32)))"#;

/// Runs `body` within a call of `plan`. The eight bytes at 1024 come back as the plan's state.
fn eval(body: &str, now: &str) -> Output {
    let frame = std::fs::read_to_string(format!("{ROOT}/tests/guests/frame.wat")).unwrap();
    let mut module = wat::parse_str(format!(
        r#"{} (data (i32.const 2048) "one\0atwo")
           (func $misbehave (result i32) (local $handle i32) {body}
             (i64.store (i32.const 104) (i64.const 0x800000400)) (call $plan (i32.const 0) (i32.const 0))))"#,
        frame.replace("(module", IMPORTS)
    ))
    .unwrap();
    let mut resolve = wit_parser::Resolve::default();
    resolve.push_str("policy.wit", heddle_wit::V0_1).unwrap();
    let package = resolve.push_str("wasi.wit", &format!("package test:guest;{WASI}")).unwrap();
    let world = resolve.select_world(&[package], Some("with-wasi")).unwrap();
    wit_component::embed_component_metadata(
        &mut module,
        &resolve,
        world,
        StringEncoding::UTF8,
        false,
    )
    .unwrap();
    let component = ComponentEncoder::default().module(&module).unwrap().encode().unwrap();

    let call = format!("{{call: plan, input: {{now: {now}}}, budget: {{fuel: 10M}}}}");
    heddle_in(
        folder_with(&[("g.wasm", component), ("call", call.into())]),
        &["policy", "eval", "g.wasm", "call"],
    )
}

fn state(body: &str, now: &str) -> Value {
    eval(body, now).json()["state"].take()
}

#[test]
fn output_goes_to_the_log_even_without_a_last_line_break() {
    let output =
        eval("(call $write (call $stdout) (i32.const 2048) (i32.const 7) (i32.const 4096))", "1m");
    assert_eq!((output.status, &*output.stderr), (0, "one\ntwo\n"));
}

#[test]
fn the_clock_shows_the_calls_time() {
    assert_eq!(state("(call $clock (i32.const 1024))", "4m15s")["hex"], "ff00000000000000");
}

#[test]
fn randomness_follows_from_the_calls_time() {
    let draw = |now| state("(i64.store (i32.const 1024) (call $random))", now);
    assert_eq!(draw("1m"), draw("1m"));
    assert_ne!(draw("1m"), draw("2m"));
}

#[test]
fn waiting_costs_fuel_and_the_network_is_a_fault() {
    let sleep = |nanos| format!("(call $block (call $timer (i64.const {nanos})))");
    let spin = |nanos| {
        format!(
            "(local.set $handle (call $timer (i64.const {nanos}))) (loop (br_if 0 (i32.eqz (call $ready (local.get $handle)))))"
        )
    };
    for brief in [sleep(1_000_000_i64), spin(1_000_000_i64)] {
        eval(&brief, "1m").success();
    }
    for (body, cause) in [
        (sleep(3_600_000_000_000), "used up its fuel"),
        (spin(-1), "used up its fuel"),
        ("(loop (call $write (call $stdout) (i32.const 0) (i32.const 9999) (i32.const 4096)) (br 0))".into(), "its log is over"),
        ("(drop (call $network))".into(), "a policy has no files or network"),
    ] {
        let output = eval(&body, "1m");
        assert!(output.status == 1 && output.stdout.contains(cause), "{body}: {:.300}", output.stdout);
    }
}
