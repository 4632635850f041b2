# Heddle writes its library for C into generated/ before it runs this.
library := $(wildcard generated/*.c generated/component/*.c)
headers := $(wildcard generated/*.h generated/component/*.h)
objects := $(library:%.c=build/%.o)
flags := -target wasm32-wasi -O2 -Wall -Wextra -Igenerated

# zig's C++ library for wasm has no exceptions. Its default stack of 16 MiB would count against each call.
build/policy.wasm: policy.cpp $(objects) Makefile
	zig c++ $(flags) -std=c++23 -fno-exceptions -mexec-model=reactor -Wl,-z,stack-size=262144 \
	  policy.cpp $(objects) -o $@

build/%.o: %.c $(headers) Makefile
	mkdir -p $(@D)
	zig cc $(flags) -std=c17 -c $< -o $@
