import * as Prompt from "@effect/ai/Prompt"
import * as Effect from "effect/Effect"
import {
  modelOutputOf,
  nameOfFile,
  type Part,
  type Placed,
  replaceParts,
  textOfPart,
  withResult
} from "../history/parts.js"
import { bytesOf, bytesOfPart, oldFilesIn } from "../measure/bytes.js"
import { make } from "../strategy/make.js"
import type { Strategy } from "../strategy/Strategy.js"

const noteOn = (file: Part, pointer: string): string =>
  `[A file (${nameOfFile(file as Prompt.FilePart)}) was here, and was removed to keep the request small.]${pointer}`

const withoutFiles = (part: Part, pointer: string): Part => {
  if (part.type !== "tool-result") return Prompt.makePart("text", { text: noteOn(part, pointer) })
  const texts = modelOutputOf(part)!.map((each) => (each.type === "file" ? noteOn(each, "") : textOfPart(each)))
  return withResult(part, texts.join("\n") + pointer)
}

/** Puts a note in place of each of the oldest files, until the request takes at most `bytes`. */
export const dropOldFiles = (bytes: number): Strategy =>
  make("dropOldFiles", ({ content }, { shorten }) =>
    Effect.sync(() => {
      let excess = bytesOf(content) - bytes
      const edits: Array<Placed> = []
      for (const file of oldFilesIn(content)) {
        if (excess <= 0) break
        const edit = shorten(file, (pointer) => withoutFiles(file.part, pointer), { edit: "cleared" })
        if (edit === undefined) continue
        edits.push(edit)
        excess -= bytesOfPart(file.part) - bytesOfPart(edit.part)
      }
      return Prompt.fromMessages(replaceParts(content, edits))
    })
  )
