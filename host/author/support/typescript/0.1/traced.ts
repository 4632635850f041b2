// The engine reports only an error's message. `heddle policy build` rewrites this file.

// The same functions, which also log the stack of a bug. A plain `Error` is taken as deliberate.
export function traced(policy: object): object {
  const wrap =
    (call: (...values: unknown[]) => unknown) =>
    (...values: unknown[]) => {
      try {
        return call.apply(policy, values);
      } catch (error) {
        if (error instanceof Error && error.name !== "Error") console.error(error);
        throw error;
      }
    };
  return new Proxy(policy, { get: (_, name) => wrap(Reflect.get(policy, name)) });
}
