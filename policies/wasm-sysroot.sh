#!/usr/bin/env bash
# Prints the path of a sysroot with a wasm standard library for the installed rustc, building it the
# first time. It serves where `rustup target add wasm32-unknown-unknown` cannot, and needs micromamba.
set -euo pipefail
target=wasm32-unknown-unknown
version=$(rustc --version | cut -d' ' -f2)
sysroot=$(cd "$(dirname "$0")" && pwd)/target/sysroot-$version
libraries=$sysroot/lib/rustlib/$target/lib

build() {
  if ! command -v micromamba; then
    echo "no wasm target: run \`rustup target add $target\`, or install micromamba" >&2
    exit 1
  fi
  rm -rf "$sysroot"
  micromamba create --yes --quiet --prefix "$sysroot" -c conda-forge --no-deps "rust-src=$version"

  # Cargo looks for the library's source, and rustc for the linker, under the sysroot.
  ln -s "$(dirname "$(rustc --print target-libdir)")" "$sysroot/lib/rustlib/"
  printf '#!/bin/sh\nexec "%s/bin/rustc" --sysroot "%s" "$@"\n' "$(rustc --print sysroot)" "$sysroot" \
    > "$sysroot/rustc"
  chmod +x "$sysroot/rustc"

  # Building an empty crate with -Zbuild-std leaves the library's rlibs behind.
  local empty=$sysroot/empty
  mkdir -p "$empty/src" "$libraries"
  touch "$empty/src/lib.rs"
  printf '[package]\nname = "empty"\nedition = "2024"\n[workspace]\n' > "$empty/Cargo.toml"
  local flags=(-Zforce-unstable-if-unmarked -Cembed-bitcode=yes "--remap-path-prefix=$sysroot=/sysroot"
    "--remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}=/cargo")
  CARGO_ENCODED_RUSTFLAGS=$(IFS=$'\x1f' && echo "${flags[*]}") RUSTC=$sysroot/rustc RUSTC_BOOTSTRAP=1 \
    cargo build --manifest-path "$empty/Cargo.toml" --target-dir "$empty/target" \
    --release --target $target -Zbuild-std=std,panic_abort
  find "$empty/target/$target" -name '*.rlib' ! -name 'libempty*' -exec cp {} "$libraries" \;
}

compgen -G "$libraries/libstd-*.rlib" > /dev/null || build >&2
echo "$sysroot"
