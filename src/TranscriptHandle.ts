/** Where the whole run is kept, for receipts to point at. There is none by default; `Archive.layer` supplies one. */
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { TranscriptHandle } from "./internal/archive/TranscriptHandle.js"
import * as Options from "./internal/base/options.js"

export { type Service, TranscriptHandle } from "./internal/archive/TranscriptHandle.js"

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
