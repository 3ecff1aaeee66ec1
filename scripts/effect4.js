/** Where the Effect 3 packages that the source imports live inside Effect 4. The first match wins. */
export const effect4Modules = [
  [/^@effect\/ai(\/.+)?$/, "effect/ai$1"],
  [/^@effect\/platform\/KeyValueStore$/, "effect/persistence/KeyValueStore"],
  [/^@effect\/platform(\/.+)$/, "effect/http$1"],
  [/^@effect\/workflow(\/.+)?$/, "effect/workflow$1"]
]
