import { createReadStream } from "node:fs"
import { readdir, stat } from "node:fs/promises"
import { join } from "node:path"
import { buffer } from "node:stream/consumers"
import { getHeapStatistics } from "node:v8"
import * as Effect from "effect/Effect"
import { checkSize } from "../testing/readers/sizeLimit.js"
import * as Transcript from "../testing/Transcript.js"

const isFolder = (path: string): Promise<boolean> =>
  stat(path).then(
    (stats) => stats.isDirectory(),
    () => false
  )

/** Links to folders are not followed, since they can form a loop. */
const filesUnder = async (folder: string): Promise<ReadonlyArray<string>> => {
  const entries = await readdir(folder, { withFileTypes: true })
  const files: Array<ReadonlyArray<string>> = []
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const path = join(folder, entry.name)
    if (entry.name.startsWith(".") || entry.name === "node_modules") continue
    // A folder that cannot be listed stands for itself, and so gets its line among the errors.
    if (entry.isDirectory()) files.push(await filesUnder(path).catch(() => [path]))
    else if (/\.jsonl?$/i.test(entry.name) && !(await isFolder(path))) files.push([path])
  }
  return files.flat()
}

/** The JSON files in a folder and its subfolders, in order of name. Any other path stands for itself. */
export const filesAt = async (path: string): Promise<ReadonlyArray<string>> => {
  if (!(await isFolder(path))) return [path]
  const files = await filesUnder(path)
  if (files.length === 0) throw new Error("the folder holds no .json or .jsonl file")
  return files
}

/** The heap that each byte of a file takes: parsed, and as lines and names. A page holds the text again. */
const HEAP_PER_BYTE = { scores: 5, page: 10 }
type Use = keyof typeof HEAP_PER_BYTE

const MIB = 2 ** 20

/** Running out of heap ends the process, and with it the results of every other file. */
const checkRoom = (bytes: number, use: Use): void => {
  checkSize(bytes)
  const needed = Math.ceil((bytes * HEAP_PER_BYTE[use]) / MIB)
  if (needed * MIB <= getHeapStatistics().heap_size_limit) return
  throw new Error(`too large for Node's heap: run with NODE_OPTIONS=--max-old-space-size=${needed}`)
}

/** Without its byte order mark, if it has one. */
export const readText = async (file: string, use: Use = "scores"): Promise<string> => {
  checkRoom((await stat(file)).size, use)
  // A pipe has no size until it is read.
  const bytes = await buffer(createReadStream(file, { end: Transcript.maxBytes }))
  checkRoom(bytes.length, use)
  try {
    // As a stream, so that a file which stops inside a character is reported as cut short.
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes, { stream: true })
  } catch {
    throw new Error("not UTF-8: save it with that encoding")
  }
}

/** Rejects with an error whose message is the cause, on one line. */
export const readTranscript = async (file: string, use: Use): Promise<Transcript.Transcript> => {
  const parsed = Transcript.parse(await readText(file, use))
  const result = await Effect.runPromise(Effect.catchTag(parsed, "TranscriptError", Effect.succeed))
  if (result instanceof Error) throw result
  return result
}
