/**
 * `Prompt`'s constructors, for fields with known names. On Node 20 the originals give each object a hidden class of its
 * own, which takes several times as long, and slows every later read.
 */
import * as Prompt from "@effect/ai/Prompt"

const PART = Prompt.makePart("text", {} as never)
const MESSAGE = Prompt.makeMessage("user", {} as never)

export const makePart: typeof Prompt.makePart = (type, fields) =>
  Object.assign({}, fields, PART, { type, options: fields.options ?? {} }) as never

export const makeMessage: typeof Prompt.makeMessage = (role, fields) =>
  Object.assign({}, fields, MESSAGE, { role, options: fields.options ?? {} }) as never
