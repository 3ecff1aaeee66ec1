/** An archive entry as a model is shown it, in pages, and as it is stored. */
import * as Schema from "effect/Schema"
import { tryParse } from "../base/json.js"
import { boundaryAt, oneLine } from "../base/text.js"
import { textOfPart } from "../history/parts.js"
import { decodePart, jsonOfPart } from "../history/storedForm.js"
import { fileText } from "../providers/fileSizes.js"
import type { Entry } from "./service.js"

export const PAGE_CHARS = 8000

export const pageCount = (text: string): number => Math.max(1, Math.ceil(text.length / PAGE_CHARS))

/** Pages count from 1, and together are the text. */
export const pageOf = (text: string, page: number): string =>
  text.slice(boundaryAt(text, (page - 1) * PAGE_CHARS), boundaryAt(text, page * PAGE_CHARS))

export const describeEntry = (entry: Entry): string => {
  if (entry._tag === "Listing") return "list of removed parts"
  const { part, role } = entry
  if (part.type === "tool-call") return `call of ${part.name}`
  if (part.type === "tool-result") return `${part.isFailure ? "failed " : ""}result of ${part.name}`
  return part.type === "file" ? `${role} file ${oneLine(part.fileName ?? part.mediaType, 100)}` : `${role} ${part.type}`
}

export const textOfEntry = (entry: Entry): string => {
  if (entry._tag === "Listing") return ""
  const { part } = entry
  if (part.type !== "file") return textOfPart(part)
  return fileText(part) ?? `[${part.fileName ?? "This file"} is ${part.mediaType}, which cannot be shown as text.]`
}

const VERSION = 1

const isStored = Schema.is(
  Schema.Struct({
    v: Schema.Literal(VERSION),
    id: Schema.String,
    role: Schema.optional(Schema.String),
    part: Schema.optional(Schema.Struct({ type: Schema.String })),
    ids: Schema.optional(Schema.Array(Schema.String))
  })
)

/** One line of JSON. */
export const encodeEntry = (entry: Entry): string =>
  entry._tag === "Listing"
    ? JSON.stringify({ v: VERSION, id: entry.id, ids: entry.ids })
    : `{"v":${VERSION},"id":${JSON.stringify(entry.id)},"role":"${entry.role}","part":${jsonOfPart(entry.part)}}`

/** A line that a crash cut short is no entry: its compaction was never committed. */
export const decodeEntry = (line: string): Entry | undefined => {
  const stored = tryParse(line)
  if (!isStored(stored)) return undefined
  const { id, ids = [], part, role } = stored
  return part ? { _tag: "Part", id, role: role as "user", part: decodePart(part) } : { _tag: "Listing", id, ids }
}
