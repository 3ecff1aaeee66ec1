/** Prints every entry of a conversation in a file store, from a process of its own. */
import { KeyValueStore } from "@effect/platform"
import { NodeContext } from "@effect/platform-node"
import { Effect, Layer } from "effect"
import { Archive } from "effect-compaction"

const store = KeyValueStore.layerFileSystem(process.argv[2]).pipe(Layer.provide(NodeContext.layer))
const archive = Archive.layer({ conversation: process.argv[3] }).pipe(Layer.provide(store))
const entries = Effect.flatMap(Archive.Archive, ({ entries }) => entries)
console.log(JSON.stringify(await Effect.runPromise(Effect.provide(entries, archive))))
