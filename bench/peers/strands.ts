/** A Strands `Agent` with `contextManager: "auto"`, on a model whose `contextWindowLimit` is the budget. */
import * as Prompt from "@effect/ai/Prompt"
import * as Strands from "@strands-agents/sdk"
import { memo } from "../../src/internal/base/memo.js"
import {
  type Message,
  type Messages,
  type Part,
  partsOf,
  textOfMessage,
  textOfPart
} from "../../src/internal/history/parts.js"
import type { Peer } from "./peer.js"

/** The name of the tool, which Strands does not keep with a result. */
const names = new Map<string, string>()

const blockOf = (part: Part): Strands.ContentBlock => {
  if (part.type === "reasoning") return new Strands.ReasoningBlock({ text: part.text })
  if (part.type === "tool-call") {
    return new Strands.ToolUseBlock({ name: part.name, toolUseId: part.id, input: part.params as Strands.JSONValue })
  }
  const text = new Strands.TextBlock(textOfPart(part))
  if (part.type !== "tool-result") return text
  names.set(part.id, part.name)
  return new Strands.ToolResultBlock({
    toolUseId: part.id,
    status: part.isFailure ? "error" : "success",
    content: [text]
  })
}

const textOf = (block: Strands.ContentBlock | Strands.ToolResultContent): string =>
  "text" in block ? (block.text ?? "") : ""

const partOf = memo((block: Strands.ContentBlock): Part => {
  if (block.type === "toolUseBlock") {
    return Prompt.makePart("tool-call", {
      id: block.toolUseId,
      name: block.name,
      params: block.input,
      providerExecuted: false
    })
  }
  if (block.type !== "toolResultBlock") {
    return Prompt.makePart(block.type === "reasoningBlock" ? "reasoning" : "text", { text: textOf(block) })
  }
  const [result, isFailure] = [block.content.map(textOf).join(""), block.status === "error"]
  return Prompt.makePart("tool-result", {
    id: block.toolUseId,
    name: names.get(block.toolUseId)!,
    result,
    isFailure,
    providerExecuted: false
  })
})

/** Strands edits a message's blocks in place, and keeps results in a user's message. */
const messagesOf = ({ content, role }: Strands.Message): Messages =>
  [...Map.groupBy(content.map(partOf), (part) => (part.type === "tool-result" ? "tool" : role))].map(
    ([each, parts]) => Prompt.makeMessage(each, { content: parts } as never) as Message
  )

type Respond = (messages: Array<Strands.Message>, isSummary: boolean) => { text: string; inputTokens: number }

class ScriptedModel extends Strands.Model {
  private isSummary = false

  constructor(
    private readonly contextWindowLimit: number,
    private readonly respond: Respond
  ) {
    super()
  }

  updateConfig(): void {}

  getConfig(): Strands.BaseModelConfig {
    return { modelId: "replay", contextWindowLimit: this.contextWindowLimit }
  }

  override summarize(...args: Parameters<Strands.Model["summarize"]>) {
    this.isSummary = true
    return super.summarize(...args).finally(() => (this.isSummary = false))
  }

  async *stream(messages: Array<Strands.Message>): AsyncIterable<Strands.ModelStreamEvent> {
    const { inputTokens, text } = this.respond(messages, this.isSummary)
    yield { type: "modelMessageStartEvent", role: "assistant" }
    yield { type: "modelContentBlockStartEvent" }
    yield { type: "modelContentBlockDeltaEvent", delta: { type: "textDelta", text } }
    yield { type: "modelContentBlockStopEvent" }
    yield { type: "modelMessageStopEvent", stopReason: "endTurn" }
    yield { type: "modelMetadataEvent", usage: { inputTokens, outputTokens: 0, totalTokens: inputTokens } }
  }
}

export const strands: Peer = ({ budget, counter, summarize, system }) => {
  let sent: Messages = []
  let sentTokens = 0
  const model = new ScriptedModel(budget, (messages, isSummary) => {
    const read = messages.flatMap(messagesOf)
    const inputTokens = counter.total([...system, ...read])
    if (isSummary) return { text: summarize(read, inputTokens), inputTokens }
    ;[sent, sentTokens] = [read, inputTokens]
    return { text: "Replaced by the recorded reply.", inputTokens }
  })
  const systemPrompt = system.map(textOfMessage).join("\n")
  const agent = new Strands.Agent({ model, contextManager: "auto", printer: false, systemPrompt })

  /** The tools were run when the run was recorded, so messages go in through a private method of the agent. */
  const append = (message: Message): Promise<void> => {
    const content = partsOf(message).map(blockOf)
    // Strands projects the size of the next request from the usage of the last reply.
    const outputTokens = counter.total([message])
    const usage = { inputTokens: sentTokens, outputTokens, totalTokens: sentTokens + outputTokens }
    return agent["_appendMessageAndFireHooks"](
      new Strands.Message(
        message.role === "assistant" ? { role: "assistant", content, metadata: { usage } } : { role: "user", content }
      )
    )
  }

  return async (added) => {
    await agent.initialize()
    for (const message of added) await append(message)
    await agent.invoke([])
    agent.messages.pop()
    return sent
  }
}
