/** Where the whole run is kept, for receipts to point at. There is none by default; `Archive.layer` supplies one. */
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { type Reference, reference } from "#compat"
import * as Options from "../base/options.js"

export interface Service {
  readonly handle: Effect.Effect<string | undefined>
}

/**
 * The service.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { TranscriptHandle } from "effect-compaction"
 *
 * const handle = Effect.flatMap(TranscriptHandle.TranscriptHandle, (service) => service.handle)
 * ```
 */
export const TranscriptHandle: Reference<Service> = reference<Service>("effect-compaction/TranscriptHandle", () => ({
  handle: Effect.succeed(undefined)
}))

/**
 * Ends each receipt with this handle. An effect is run when a receipt is written.
 *
 * @example
 * ```ts
 * import { TranscriptHandle } from "effect-compaction"
 *
 * const run = TranscriptHandle.layer("runs/2f9c")
 * ```
 */
export const layer = (handle: string | Effect.Effect<string | undefined>): Layer.Layer<never> => {
  if (typeof handle !== "string" && Effect.isEffect(handle)) return Layer.succeed(TranscriptHandle, { handle })
  Options.check("TranscriptHandle.layer", "handle", handle, Options.text)
  return Layer.succeed(TranscriptHandle, { handle: Effect.succeed(handle) })
}
