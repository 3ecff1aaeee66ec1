/** What the agents' session files have in common: messages among bookkeeping, and sometimes a tree of them. */
import type { Work } from "../../internal/base/yielding.js"
import type { Format } from "./Conversation.js"
import type { Json } from "./shapes.js"

export interface Entry {
  /** The position among the file's items, for errors. */
  readonly index: number
  readonly item: unknown
  /** The log line around the item, which may hold its usage and time. */
  readonly wrapper?: Json
}

export interface Line {
  readonly index: number
  readonly line: Json
}

export interface Log {
  /** The format of its messages. */
  readonly format: Format
  /** Whether the line has something that only this program writes. */
  readonly recognises: (line: Json) => boolean
  /** The conversation that was had, whole: without abandoned branches, and without the program's own compactions. */
  readonly entries: (lines: ReadonlyArray<Line>) => Work<ReadonlyArray<Entry>>
}

/** Claude Code marks a sub-agent's lines in one way in a session file, and in another in its streamed JSON output. */
export const isFromSubAgent = (line: Json): boolean =>
  line.isSidechain === true || typeof line.parent_tool_use_id === "string"

/**
 * The position of each line's parent, or -1 for a root. Of several parents the latest counts. Programs do name parents
 * that they never wrote, and such a line follows the one before it.
 */
export function* parentsIn(
  lines: ReadonlyArray<Line>,
  idKey: string,
  parentsOf: (line: Json) => ReadonlyArray<unknown> | "root"
): Work<ReadonlyArray<number>> {
  const positions = new Map<unknown, number>()
  const parents: Array<number> = []
  for (const [at, { line }] of lines.entries()) {
    const named = parentsOf(line)
    const known = named === "root" ? [-1] : named.flatMap((id) => positions.get(id) ?? [])
    parents.push(known.length > 0 ? Math.max(...known) : at - 1)
    if (typeof line[idKey] === "string") positions.set(line[idKey], at)
    yield
  }
  return parents
}

/** The positions of `leaf` and its ancestors. */
export const branchTo = (leaf: number, parents: ReadonlyArray<number>): ReadonlySet<number> => {
  const branch = new Set<number>()
  for (let at = leaf; at >= 0; at = parents[at]!) branch.add(at)
  return branch
}
