/** Keeps whatever a compaction removes, so that the model, or you, can get it back. */
import { KeyValueStore } from "@effect/platform/KeyValueStore"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { scopedLayer } from "#compat"
import * as Options from "./internal/base/options.js"
import { serviceOf } from "./internal/archive/readers.js"
import { Archive } from "./internal/archive/service.js"
import { ChatArchive, openNamed, openUnnamed } from "./internal/archive/openArchive.js"
import { type Handlers, handlersFor, toolkit } from "./internal/archive/recallTools.js"
import { TranscriptHandle } from "./TranscriptHandle.js"

export { Archive, type Entry, type Hit, type Service } from "./internal/archive/service.js"
export { type Handlers, toolkit } from "./internal/archive/recallTools.js"

/**
 * Moves the messages that a chat's compactions cover to a `KeyValueStore`, and provides the handlers of
 * `Archive.toolkit`. One layer serves all the chats of an app, and each reaches only its own transcript.
 *
 * `conversation` names the archive that is used outside a chat, and the `TranscriptHandle`. Take it from your own
 * records and never from a client.
 *
 * @example
 * ```ts
 * import * as KeyValueStore from "@effect/platform/KeyValueStore"
 * import { Layer } from "effect"
 * import { Archive } from "effect-compaction"
 *
 * const archive = Archive.layer().pipe(Layer.provide(KeyValueStore.layerMemory))
 * ```
 */
export const layer = (
  options: { readonly conversation?: string | undefined } = {}
): Layer.Layer<Archive | Handlers, never, KeyValueStore> => {
  Options.checkOptions("Archive.layer", options, { conversation: Options.text })
  const { conversation } = options
  return scopedLayer(
    Effect.gen(function* () {
      const store = yield* KeyValueStore
      const opened = conversation === undefined ? openUnnamed(store) : yield* openNamed(store, conversation)
      const handlers = yield* Layer.build(toolkit.toLayer(handlersFor(opened)))
      const services = handlers.pipe(Context.add(Archive, serviceOf(opened)), Context.add(ChatArchive, opened.chats))
      if (conversation === undefined) return services
      return Context.add(services, TranscriptHandle, { handle: Effect.succeed(conversation) })
    })
  )
}

/**
 * Handlers of `Archive.toolkit` that read the calling chat's own transcript, and need no store.
 *
 * @example
 * ```ts
 * import { Chat } from "@effect/ai"
 * import { Effect } from "effect"
 * import { Archive, Compaction, Strategy } from "effect-compaction"
 *
 * const program = Effect.gen(function* () {
 *   const chat = yield* Effect.flatMap(Chat.empty, Compaction.chat(Strategy.auto()))
 *   return yield* chat.generateText({ prompt: "Hello", toolkit: Archive.toolkit })
 * }).pipe(Effect.provide(Archive.layerTranscript))
 * ```
 */
export const layerTranscript: Layer.Layer<Handlers> = toolkit.toLayer(handlersFor())
