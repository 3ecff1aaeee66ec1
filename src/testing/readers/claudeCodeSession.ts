/** Claude Code's session files: a tree of lines, each with a `uuid` and a `parentUuid`. */
import { objectOf, objectsOf } from "../../internal/base/json.js"
import { hashOf, textOf } from "../../internal/base/text.js"
import type { Work } from "../../internal/base/yielding.js"
import { anthropicMessages } from "./anthropicMessages.js"
import { branchTo, type Entry, isFromSubAgent, type Line, type Log, parentsIn } from "./sessionFile.js"
import { isList, isObject, type Json } from "./shapes.js"

/** A compaction starts a new root, and names the end of what it replaced and of what it kept. */
const parentsOf = (line: Json): ReadonlyArray<unknown> | "root" => {
  if (line.subtype !== "compact_boundary") {
    return line.parentUuid === null && line.isCompactSummary !== true ? "root" : [line.parentUuid]
  }
  const { preservedMessages, preservedSegment } = objectOf(line.compactMetadata)
  const { uuids } = objectOf(preservedMessages)
  return [line.logicalParentUuid, objectOf(preservedSegment).tailUuid, isList(uuids) ? uuids.at(-1) : undefined]
}

/** What the user types while the agent works is logged as an attachment. */
const messageOf = ({ attachment, message }: Json): Json | undefined => {
  if (isObject(message)) return message
  const { prompt, type } = objectOf(attachment)
  return type === "queued_command" && prompt ? { role: "user", content: prompt } : undefined
}

/** Leaves out sub-agents' lines, unless the file is a sub-agent's own, and lines that a resumed session wrote again. */
function* ownLines(lines: ReadonlyArray<Line>): Work<ReadonlyArray<Line>> {
  const hasMainAgent = lines.some(({ line }) => isObject(line.message) && !isFromSubAgent(line))
  const seen = new Set<unknown>()
  const own: Array<Line> = []
  for (const each of lines) {
    const { message, uuid } = each.line
    if (hasMainAgent && isFromSubAgent(each.line)) continue
    if (typeof uuid === "string" ? !seen.has(uuid) : isObject(message)) own.push(each)
    seen.add(uuid)
    yield
  }
  return own
}

/** A compaction may write a stretch of lines again with new `uuid`s. A line and its copy have this in common. */
const identityOf = (line: Json): string => {
  const { content, id } = objectOf(line.message)
  const blocks = objectsOf(content).map((block) => block.tool_use_id ?? block.id ?? block.text ?? block.type)
  return hashOf(textOf([line.timestamp, id, typeof content === "string" ? content : blocks]))
}

function* entries(all: ReadonlyArray<Line>): Work<ReadonlyArray<Entry>> {
  const lines = yield* ownLines(all)
  const parents = yield* parentsIn(lines, "uuid", parentsOf)
  const leaf = lines.findLastIndex(({ line }) => isObject(line.message))
  const branch = branchTo(leaf, parents)
  const responses = new Set<unknown>([...branch].flatMap((at) => objectOf(lines[at]!.line.message).id ?? []))
  const taken = new Set([...branch].map((at) => identityOf(lines[at]!.line)))

  /** Parallel calls fork the tree too: their blocks and results hang beside the branch, and belong to it. */
  const isSameStep = (line: Json, parent: number): boolean => {
    const message = messageOf(line)
    if (message === undefined) return true
    if (taken.has(identityOf(line))) return false
    if (message.role === "assistant") return responses.has(message.id)
    const isResult = objectsOf(message.content).some((block) => block.type === "tool_result")
    return isResult || (line.isMeta === true && !branch.has(parent))
  }

  const kept = new Set(branch)
  const found: Array<Entry> = []
  for (const [at, { index, line }] of lines.entries()) {
    if (!kept.has(at) && kept.has(parents[at]!) && isSameStep(line, parents[at]!)) {
      kept.add(at)
      taken.add(identityOf(line))
    }
    const item = messageOf(line)
    const isNotice = line.isCompactSummary === true || line.isApiErrorMessage === true
    if (kept.has(at) && item !== undefined && !isNotice) found.push({ index, item, wrapper: line })
    yield
  }
  return found
}

export const claudeCodeLog: Log = {
  format: anthropicMessages,
  recognises: (line) => "parentUuid" in line && typeof line.uuid === "string" && isObject(line.message),
  entries
}
