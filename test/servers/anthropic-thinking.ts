import { BINDING_BETA, type Block, blocksOf, type Body, hasBeta, type Located } from "./anthropic-rules.js"
import { nextId, Refusal } from "./dialect.js"
import { extend } from "./tokens.js"
import type { Incoming } from "./types.js"

/** Where a thinking block stands: a hash of all else before it, and the run of thinking blocks before it. */
interface Place {
  readonly prefix: number
  readonly previous: string | undefined
  readonly depth: number
}

/** Shared by all servers, as signatures are by all of a provider's machines. */
const signed = new Map<string, Place & { readonly thinking: string }>()

export const isThinking = (block: Block) => block.type === "thinking" || block.type === "redacted_thinking"

export const sign = (place: Place, thinking: string): Block => {
  const signature = Buffer.from(nextId("signature")).toString("base64")
  signed.set(signature, { ...place, thinking })
  return { type: "thinking", thinking, signature }
}

/** Space around a text is not an edit. */
const comparable = (block: Block) => (block.type === "text" ? block.text?.trim() : block)

/** A shorter run means that blocks left the front, which is allowed. A longer one means that some came back. */
const fits = (origin: Place, now: Place) =>
  origin.prefix === now.prefix && (now.depth === 0 || (origin.previous === now.previous && now.depth <= origin.depth))

/** Checks each signature, and gives the blocks that the model reads and the place of its next thinking block. */
export const verifyThinking = (
  request: Incoming<Body>,
  located: ReadonlyArray<Located>,
  { bound, replayed }: { readonly bound: boolean; readonly replayed: (value: string) => boolean }
) => {
  const { system, tools = [], thinking } = request.body
  const toolSet = tools.toSorted((a, b) => a.name.localeCompare(b.name))
  let place: Place = { prefix: extend(0, [blocksOf(system).map(comparable), toolSet]), previous: undefined, depth: 0 }
  const kept: Array<Located> = []
  const dropped: Array<string> = []

  for (const item of located) {
    const { role, path, block } = item
    if (!isThinking(block)) {
      place = { ...place, prefix: extend(place.prefix, [role, comparable(block)]) }
      kept.push(item)
      continue
    }
    const signature = block.signature ?? block.data ?? ""
    const origin = signed.get(signature)
    const invalid = `${path}: Invalid \`${block.type === "thinking" ? "signature" : "data"}\` in \`${block.type}\` block`
    if (!origin && !(signature && replayed(signature))) throw new Refusal(invalid)
    if (origin && origin.thinking !== block.thinking)
      throw new Refusal(`${path}: \`thinking\` blocks cannot be modified.`)
    if (!origin || !bound || fits(origin, place)) {
      place = { ...place, previous: signature, depth: place.depth + 1 }
      kept.push(item)
    } else if (thinking?.block_binding?.prefix_mismatch_behavior === "drop_block") {
      dropped.push(path)
    } else {
      const hint = hasBeta(request, BINDING_BETA) ? "" : ` That setting requires the \`${BINDING_BETA}\` beta.`
      throw new Refusal(
        `${invalid}. The block is bound to a different conversation. Remove the block, or set ` +
          `\`thinking.block_binding.prefix_mismatch_behavior\` to "drop_block".${hint}`
      )
    }
  }
  return { kept, dropped, place }
}
