/** Each client for Effect 4, and the servers that it talks to. */
import { AnthropicClient, AnthropicLanguageModel } from "@effect/ai-anthropic4"
import * as Compatible from "@effect/ai-openai-compat"
import { OpenAiClient, OpenAiLanguageModel } from "@effect/ai-openai4"
import { OpenRouterClient, OpenRouterLanguageModel } from "@effect/ai-openrouter4"
import { Layer, Redacted } from "effect"
import { FetchHttpClient } from "effect/http"
import {
  anthropicServer,
  API_KEY,
  compatibleServer,
  completionsServer,
  openRouterServer,
  responsesServer
} from "../servers/index.js"

const provider = (name, start, Client, Model, usual) => {
  const client = ({ url }) =>
    Layer.provide(Client.layer({ apiUrl: url, apiKey: Redacted.make(API_KEY) }), FetchHttpClient.layer)
  const at = (model = usual, config = {}) => ({
    name,
    start,
    model: (server) => Layer.provide(Model.model(model, config), client(server))
  })
  return { ...at(), at, client, Model }
}

const chatCompletions = (name, start, model) =>
  provider(name, start, Compatible.OpenAiClient, Compatible.OpenAiLanguageModel, model)
const compatible = (name, variant, model) =>
  chatCompletions(name, (options) => compatibleServer(variant, options), model)
const routed = (name, model) =>
  provider(`${name} through OpenRouter`, openRouterServer, OpenRouterClient, OpenRouterLanguageModel, model)

export const anthropic = provider(
  "Anthropic",
  anthropicServer,
  AnthropicClient,
  AnthropicLanguageModel,
  "claude-sonnet-4-5"
)
export const openAi = provider("OpenAI", responsesServer, OpenAiClient, OpenAiLanguageModel, "gpt-5")
export const completions = chatCompletions("Chat Completions", completionsServer, "gpt-4o")
export const gemma = compatible("Gemma", "gemma", "gemma-3-27b-it")
export const mistral = compatible("Mistral", "mistral", "mistral-small-3.2")
export const olderMistral = compatible("older Mistral", "older-mistral", "mistral-large-2411")
export const deepSeek = compatible("DeepSeek", "deepseek", "deepseek-reasoner")
export const openRouter = routed("Claude", "anthropic/claude-sonnet-4.5")
export const routedGemini = routed("Gemini", "google/gemini-3-pro-preview")

export const providers = [
  anthropic,
  openAi,
  completions,
  gemma,
  mistral,
  olderMistral,
  deepSeek,
  openRouter,
  routedGemini
]
