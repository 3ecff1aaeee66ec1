import * as AnthropicClient from "@effect/ai-anthropic/AnthropicClient"
import * as AnthropicLanguageModel from "@effect/ai-anthropic/AnthropicLanguageModel"
import * as OpenAiClient from "@effect/ai-openai/OpenAiClient"
import * as OpenAiLanguageModel from "@effect/ai-openai/OpenAiLanguageModel"
import * as FetchHttpClient from "@effect/platform/FetchHttpClient"
import type * as HttpClient from "@effect/platform/HttpClient"
import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import { API_KEY } from "./server.js"
import type { Server } from "./types.js"

export { API_KEY }

export interface ClientOptions {
  readonly transformClient?: ((client: HttpClient.HttpClient) => HttpClient.HttpClient) | undefined
}

export interface ModelOptions<Config> extends ClientOptions {
  readonly model?: string
  readonly config?: Omit<Config, "model">
}

const connection = (server: Server, { transformClient = identity }: ClientOptions) => ({
  apiUrl: server.url,
  apiKey: Redacted.make(API_KEY),
  transformClient
})

export const anthropicClient = (server: Server, options: ClientOptions = {}) =>
  AnthropicClient.layer(connection(server, options)).pipe(Layer.provide(FetchHttpClient.layer))

export const openAiClient = (server: Server, options: ClientOptions = {}) =>
  OpenAiClient.layer(connection(server, options)).pipe(Layer.provide(FetchHttpClient.layer))

/** The real Anthropic `LanguageModel`, with its client, pointed at `server`. */
export const anthropicModel = (server: Server, options: ModelOptions<AnthropicLanguageModel.Config.Service> = {}) =>
  AnthropicLanguageModel.layer({ model: options.model ?? "claude-sonnet-4-5", config: options.config ?? {} }).pipe(
    Layer.provideMerge(anthropicClient(server, options))
  )

/** The real OpenAI `LanguageModel`, with its client, pointed at `server`. */
export const openAiModel = (server: Server, options: ModelOptions<OpenAiLanguageModel.Config.Service> = {}) =>
  OpenAiLanguageModel.layer({ model: options.model ?? "gpt-5", config: options.config ?? {} }).pipe(
    Layer.provideMerge(openAiClient(server, options))
  )

/** A server that closes with the scope: `yield* scoped(() => anthropicServer(options))`. */
export const scoped = (start: () => Promise<Server>) =>
  Effect.acquireRelease(Effect.promise(start), (server) => Effect.promise(server.close))
