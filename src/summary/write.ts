import * as Effect from "effect/Effect"
import { ModelApiError } from "../base/errors.js"
import { memo } from "../base/memo.js"
import { pacedEach } from "../base/pace.js"
import type { Messages } from "../history/parts.js"
import { type Account, callSummarizer } from "./call.js"
import { rejected } from "./failure.js"
import { focusing, PLACEHOLDER, updating } from "./prompts.js"
import { type Block, blocksOf, halve, inert, render } from "./render.js"
import { Focus, type Request, type Service, type Summary } from "./service.js"

export interface Job {
  readonly messages: Messages
  readonly previous: string | undefined
  readonly template: string
  readonly instructions: string
  readonly resultChars: number | null
  /** The conversation's window, for a summariser that states none. */
  readonly window: number
}

/** The count may be a tenth low, and the summary itself needs room. */
const inputRoom = (window: number): number => 0.9 * (window - Math.min(4096, window / 8))
const MAX_OVERFLOWS = 3
const SMALLEST_BLOCK = 16

/** A block is rendered when it is counted, which is paced, and not again for its request. */
const rendered = memo(render)

const requestOf = (job: Job, blocks: ReadonlyArray<Block>, previous: string | undefined, focus?: string): Request => {
  const filled = job.template.split(PLACEHOLDER).join(blocks.map(rendered).join("\n"))
  return {
    prompt: [previous && updating(inert(previous)), filled, focus && focusing(focus)].filter(Boolean).join("\n\n"),
    instructions: job.instructions,
    focus,
    previous,
    messages: [...new Set(blocks.flatMap((block) => block.message ?? []))]
  }
}

/** Summarises in as many calls as the summariser's window takes, each updating the summary of the one before. */
export const writeSummary = Effect.fnUntraced(function* (summarizer: Service, job: Job, account: Account) {
  const focus = yield* Focus
  const count = account.counter.text
  const copies = job.template.split(PLACEHOLDER).length - 1
  const costs = new Map<Block, number>()
  const costOf = (block: Block): number =>
    costs.get(block) ?? costs.set(block, copies * count(`${rendered(block)}\n`)).get(block)!
  const frameOf = (previous: string | undefined): number =>
    count(job.instructions) + count(requestOf(job, [], previous, focus).prompt)

  let room = inputRoom(summarizer.window ?? job.window)
  // The next block is at the end.
  const unread: Array<Block> = []
  yield* pacedEach(job.messages.toReversed(), (message) => {
    for (const block of blocksOf(message, job.resultChars).reverse()) {
      unread.push(block)
      costOf(block)
    }
  })

  /** Takes the blocks that fit in `free` tokens, splitting one that would not fit on its own. */
  const take = (free: number): Array<Block> => {
    const chunk: Array<Block> = []
    for (let left = free, block = unread.at(-1); block !== undefined; block = unread.at(-1)) {
      if (costOf(block) <= left) {
        left -= costOf(block)
        chunk.push(unread.pop()!)
      } else if (costOf(block) <= free || block.body.length < SMALLEST_BLOCK) break
      else unread.push(...halve(unread.pop()!).reverse())
    }
    return chunk
  }

  let previous = job.previous
  // An earlier summary that crowds out the transcript is read as part of it.
  if (previous !== undefined && count(previous) > room / 2) {
    unread.push({ tag: "note", attributes: "", body: previous, message: undefined })
    previous = undefined
  }
  for (let overflows = 0; ;) {
    const chunk = take(room - frameOf(previous))
    if (chunk.length === 0 && unread.length > 0) {
      const message = "The summariser's window has no room for the transcript after its instructions and notes"
      return yield* Effect.fail(new ModelApiError({ reason: "overflow", message }))
    }
    const request = requestOf(job, chunk, previous, focus)
    const summary: Summary | undefined = yield* Effect.catchIf(
      callSummarizer(summarizer, request, account),
      (error) => error._tag === "ModelApiError" && error.reason === "overflow" && overflows++ < MAX_OVERFLOWS,
      () => Effect.succeed(undefined)
    )
    if (summary === undefined) {
      // The window is smaller than we were told.
      room = frameOf(previous) + (count(request.prompt) + count(job.instructions) - frameOf(previous)) / 3
      for (const block of chunk.reverse()) unread.push(block)
    } else if (unread.length === 0) return summary
    else if (count(summary.text) >= count(request.prompt)) return yield* Effect.fail(rejected("not-smaller"))
    else previous = summary.text
  }
})
