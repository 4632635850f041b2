(func $admit (result i32) unreachable)
