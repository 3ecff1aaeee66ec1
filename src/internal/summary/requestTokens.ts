import * as Effect from "effect/Effect"
import { memo } from "../base/memo.js"
import { headOf } from "../base/text.js"
import { itemsIn, runYielding } from "../base/yielding.js"
import type { Count } from "../measure/counter.js"
import type { Request } from "./service.js"

/** A longer prompt is counted in slices, so that other fibers can run. Each cut moves the count by about a token. */
const SLICE_CHARS = 200_000

const promptTokensBy = memo((_: Count) => new WeakMap<Request, number>())

/** The tokens of a request's prompt. It can be a whole window long, so it is counted once for all who ask. */
export const promptTokensOf = (request: Request, count: Count): Effect.Effect<number> =>
  runYielding(function* () {
    const known = promptTokensBy(count).get(request)
    if (known !== undefined) return known
    let [rest, tokens] = [request.prompt, 0]
    while (rest.length > SLICE_CHARS) {
      const slice = headOf(rest, SLICE_CHARS)
      tokens += count(slice)
      rest = rest.slice(slice.length)
      yield itemsIn(slice.length)
    }
    tokens += count(rest)
    promptTokensBy(count).set(request, tokens)
    return tokens
  })

/** The tokens of a request, its instructions included. */
export const inputOf = (request: Request, count: Count): Effect.Effect<number> =>
  Effect.map(promptTokensOf(request, count), (tokens) => count(request.instructions) + tokens)
