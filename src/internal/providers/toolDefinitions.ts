import type * as Tool from "@effect/ai/Tool"
import { objectSchemaOf, toolSchemaOf } from "#compat"
import { memo } from "../base/memo.js"
import { hashOf, textOf } from "../base/text.js"

/** A tool, or an output schema, as the provider is told of it. */
export interface Definition {
  /** Of a tool. */
  readonly name?: string
  readonly text: string
  readonly hash: string
}

/** Anything that lists tools: a `Toolkit`, with or without its handlers. */
export interface HasTools {
  readonly tools: Readonly<Record<string, Tool.Any>>
}

const definition = (describe: () => unknown): Definition => {
  let text = ""
  try {
    text = textOf(describe())
  } catch {
    // A schema with no JSON form is the client's to report, in its own words.
  }
  return { text, hash: hashOf(text) }
}

const toolDefinition = memo((tool: Tool.Any): Definition => ({
  name: tool.name,
  ...definition(() => ({ name: tool.name, description: tool.description, parameters: toolSchemaOf(tool) }))
}))

const objectDefinition = memo((schema: object) => definition(() => objectSchemaOf(schema)))

/** The Anthropic client leaves the tools out when none may be called, so that is another set of tools. */
export const NO_CHOICE: Definition = { text: "", hash: "none" }

export const definitionsOf = (request: {
  readonly toolkit?: HasTools | undefined
  readonly toolChoice?: unknown
  readonly schema?: object | undefined
}): ReadonlyArray<Definition> => {
  const { schema, toolChoice, toolkit } = request
  const tools = Object.values(toolkit?.tools ?? {})
  const allowed = (toolChoice as { readonly oneOf?: ReadonlyArray<string> } | undefined)?.oneOf
  const offered = tools.filter((tool) => allowed?.includes(tool.name) ?? true).map(toolDefinition)
  const definitions = toolChoice === "none" ? [...offered, NO_CHOICE] : offered
  return schema === undefined ? definitions : [...definitions, objectDefinition(schema)]
}

/** The order of the tools does not matter to a provider. */
export const hashOfDefinitions: (definitions: ReadonlyArray<Definition>) => string = memo((definitions) =>
  hashOf(
    definitions
      .map(({ hash }) => hash)
      .sort()
      .join()
  )
)
