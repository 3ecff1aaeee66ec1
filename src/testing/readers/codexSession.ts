/** Codex's rollouts. Newer ones wrap each item in `payload`; older ones have a header, state markers and bare items. */
import { objectOf, objectsOf } from "../../internal/base/json.js"
import type { Work } from "../../internal/base/yielding.js"
import type { Entry, Line, Log } from "./sessionFile.js"
import { openAiResponses } from "./openAiResponses.js"
import { isObject, type Json } from "./shapes.js"

/** Snapshots for undo, settings, tool definitions, items that Codex itself did not know, and its own compactions. */
const BOOKKEEPING: ReadonlySet<unknown> = new Set([
  "ghost_snapshot",
  "configuration_update",
  "additional_tools",
  "other",
  "compaction",
  "compaction_summary",
  "compaction_trigger",
  "context_compaction"
])

/** Codex sends these in the user's role, and does not count them as turns. */
const CONTEXT =
  /^\s*(?:# AGENTS\.md instructions|<(?:environment_context|user_instructions|skill|user_shell_command|turn_aborted|subagent_notification)>)/i

const textsOf = (item: Json): Array<string> =>
  objectsOf(item.content).flatMap(({ text }) => (typeof text === "string" ? text : []))

/** What a rollback counts: a message from the user or from another agent. */
const startsTurn = (item: Json): boolean =>
  item.type === "agent_message" || (item.role === "user" && !textsOf(item).some((text) => CONTEXT.test(text)))

/** What another agent sends is input to this one. */
const asMessage = (item: Json): Json =>
  item.type === "agent_message" ? { content: [], ...item, type: "message", role: "user" } : item

const isOlderHeader = (line: Json): boolean =>
  "id" in line &&
  "timestamp" in line &&
  "instructions" in line &&
  !("type" in line || "role" in line || "input" in line)

/** The model's answer to a request for a summary is logged as any other, and the compaction then quotes it. */
const dropSummary = (found: Array<Entry>, quoted: unknown): void => {
  const last = (): Json => objectOf(found.at(-1)?.item)
  const text = last().role === "assistant" ? textsOf(last()).join("") : ""
  if (text === "" || typeof quoted !== "string" || !quoted.endsWith(text)) return
  do found.pop()
  while (last().type === "reasoning")
}

function* entries(lines: ReadonlyArray<Line>): Work<ReadonlyArray<Entry>> {
  const found: Array<Entry> = []
  /** Where each of the user's turns starts in `found`. */
  const turns: Array<number> = []
  let model: unknown
  for (const { index, line } of lines) {
    const payload = objectOf(line.payload)
    if (line.type === "session_meta") {
      const { text } = objectOf(payload.base_instructions)
      if (text && found.length === 0) found.push({ index, item: { role: "system", content: text } })
    } else if (line.type === "turn_context") {
      model = payload.model
    } else if (line.type === "compacted") {
      dropSummary(found, payload.message)
    } else if (payload.type === "thread_rolled_back") {
      const count = typeof payload.num_turns === "number" ? payload.num_turns : 0
      found.length = turns.splice(Math.max(0, turns.length - count))[0] ?? found.length
    } else if (line.type === "response_item" || (("type" in line || "role" in line) && !("payload" in line))) {
      const item = line.type === "response_item" ? payload : line
      if (startsTurn(item)) turns.push(found.length)
      if (!BOOKKEEPING.has(item.type))
        found.push({ index, item: asMessage(item), wrapper: { model, timestamp: line.timestamp } })
    }
    yield
  }
  return found
}

export const codexLog: Log = {
  format: openAiResponses,
  recognises: (line) =>
    line.record_type === "state" ||
    isOlderHeader(line) ||
    ((line.type === "session_meta" || line.type === "response_item") && isObject(line.payload)),
  entries
}
