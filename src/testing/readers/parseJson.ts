import { tryParse } from "../../internal/base/json.js"
import type { Work } from "../../internal/base/yielding.js"
import { TranscriptError } from "../TranscriptError.js"

export interface Parsed {
  readonly value: unknown
  /** For JSON Lines, where `value` is an array: the line that each element came from. */
  readonly lines?: ReadonlyArray<number>
  readonly warnings?: ReadonlyArray<string>
}

const lineBreak = /\r\n?|\n/

/** A file with more lines than this that are not JSON is something other than a damaged session. */
const MAX_DAMAGED_LINES = 20

/**
 * Parses one document or JSON Lines. An agent that is killed while it writes leaves a damaged line in its session file,
 * and carries on after it when resumed. So after a line for which `isSessionLine` holds, such lines are skipped.
 */
export function* parseJson(text: string, isSessionLine: (value: unknown) => boolean): Work<Parsed> {
  const trimmed = text.trim()
  if (trimmed === "") throw new TranscriptError({ reason: "Empty", message: "empty: there is no text" })
  const whole = tryParse(trimmed)
  yield
  if (whole !== undefined) return { value: whole }

  const rows = text.trimEnd().split(lineBreak)
  const values: Array<unknown> = []
  const lines: Array<number> = []
  const warnings: Array<string> = []
  let isSession = false
  for (const [index, row] of rows.entries()) {
    const source = row.trim()
    if (source === "") continue
    const value = tryParse(source)
    if (value !== undefined) {
      values.push(value)
      lines.push(index + 1)
      isSession ||= isSessionLine(value)
      yield
      continue
    }
    const start = { line: index + 1, column: row.length - row.trimStart().length + 1 }
    // Unless its first line is a value, the text is one document over many lines.
    if (values.length === 0) throw syntaxError(trimmed, start, true)
    const error = syntaxError(source, start, index === rows.length - 1)
    if (error.reason === "CutShort") warnings.push(`line ${start.line}, the last, is half written and was left out`)
    else if (isSession && warnings.length < MAX_DAMAGED_LINES)
      warnings.push(`line ${start.line} is not JSON and was left out`)
    else throw error
  }
  return { value: values, lines, warnings }
}

const syntaxError = (source: string, start: { line: number; column: number }, endsInput: boolean): TranscriptError => {
  const offset = faultOffset(source)
  const before = source.slice(0, offset).split(lineBreak)
  const line = start.line + before.length - 1
  const column = (before.length === 1 ? start.column : 1) + (before.at(-1)?.length ?? 0)
  if (offset < source.length || !/^[[{]/.test(source)) {
    const hint = source.includes("\0", offset) ? " (the text may not be UTF-8)" : ""
    return new TranscriptError({
      reason: "NotJson",
      message: `not JSON: syntax error at line ${line}, column ${column}${hint}`
    })
  }
  return endsInput
    ? new TranscriptError({ reason: "CutShort", message: `cut short: the JSON stops unfinished on line ${line}` })
    : new TranscriptError({ reason: "NotJson", message: `not JSON: line ${line} stops before its value ends` })
}

const space = /[ \t\r\n]*/y
const scalar = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|null/y
const cutScalar = /(?:-?\d[\d.eE+-]*|-|t|tru?|f|fa|fals?|n|nul?)$/y
const characters = /[ !#-[\]-\uffff]*/y
const escape = /\\(?:["\\/bfnrt]|u[\da-fA-F]{4}|(?:u[\da-fA-F]{0,3})?$)/y

/**
 * Where `source` stops being JSON, or its length if it is only unfinished. `JSON.parse` gives a position for some
 * faults only, in words that differ between engines.
 */
const faultOffset = (source: string): number => {
  let at = 0
  const skip = (pattern: RegExp): boolean => {
    pattern.lastIndex = at
    if (!pattern.test(source)) return false
    at = pattern.lastIndex
    return true
  }
  const take = (char: string): boolean => {
    skip(space)
    if (source[at] !== char) return false
    at++
    return true
  }
  const restOfString = (): boolean => {
    do skip(characters)
    while (skip(escape))
    return source[at] === '"' && take('"')
  }

  const closers: Array<string> = []
  for (;;) {
    if (closers.at(-1) === "}" && !(take('"') && restOfString() && take(":"))) return at
    const opened = take("{") ? "}" : take("[") ? "]" : undefined
    if (opened === undefined) {
      if (!(take('"') ? restOfString() : skip(cutScalar) || skip(scalar))) return at
    } else if (!take(opened)) {
      closers.push(opened)
      continue
    }
    while (closers.length > 0 && take(closers.at(-1) ?? "")) closers.pop()
    if (closers.length === 0 || !take(",")) return at
  }
}
