/** The chat templates of open models, such as Gemma's and Mistral's, behind any server. */
import * as Prompt from "@effect/ai/Prompt"
import { memo } from "../../base/memo.js"
import { factsOfAll } from "../../history/historyFacts.js"
import type { Message, Messages } from "../../history/parts.js"
import { hasPair, joinAdjacent } from "../joinMessages.js"
import { familyOf } from "../modelId.js"
import type { Rules, Target } from "./Rules.js"

const takesAnyOrder = ({ model, provider }: Target): boolean =>
  model === undefined ? provider === "anthropic" : ["claude", "gpt", "gemini"].includes(familyOf(model))

/** There may have been a reply, which a compaction removed. */
const noReplyBefore = memo((_: Message) =>
  Prompt.makeMessage("assistant", { content: [Prompt.makePart("text", { text: "(no reply shown)" })] })
)

/** Users and plain replies must alternate, so a user cannot speak straight after a result. */
const withReplies = (messages: Messages): Messages => {
  const { roles } = factsOfAll(messages)
  return messages.flatMap((message, at) =>
    roles[at] === "user" && roles[at - 1] === "tool" ? [noReplyBefore(message), message] : message
  )
}

export const chatTemplates: Rules = {
  shape: (messages, target, context) => {
    if (takesAnyOrder(target)) return messages
    const joined = joinAdjacent(messages, "assistant", context)
    return hasPair(context, "tool", "user") ? withReplies(joined) : joined
  }
}
