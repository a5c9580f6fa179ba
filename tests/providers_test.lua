local suite = require("support.suite")
local test, equal, contains, lacks = suite.test, suite.equal, suite.contains, suite.lacks

local calls = require("support.calls")
local wire = require("support.wire")

local PNG = "\137PNG\r\n\26\n\0\0pixels"
local PROTOCOLS = {
  { "anthropic", "/v1/messages ", "x-api-key: secret" },
  { "gemini", "/v1/models/m:streamGenerateContent?alt=sse ", "x-goog-api-key: secret" },
  { "openai-responses", "/v1/responses ", "authorization: Bearer secret" },
  { "ollama", " /api/chat ", "authorization: Bearer secret" },
  { "openai-chat", "/v1/chat/completions ", "authorization: Bearer secret" },
}

local function failure(status, message, header)
  return { status = status, header = header, body = vim.json.encode({ error = { message = message } }) }
end

local function with_mock(options)
  return { options = { providers = { mock = options } }, columns = 300 }
end

local function switch(world, words, shown)
  world:command("HypexModel " .. words)
  world:see(shown)
end

test("one chat with calls, images and signed reasoning moves through all five protocols", function(world)
  local providers = {}
  for _, each in ipairs(PROTOCOLS) do
    providers["my-" .. each[1]] = { protocol = each[1], base_url = world.url, api_key_env = "KEY" }
  end
  local setup = {
    files = { a = "text", ["b.png"] = PNG },
    options = { providers = providers },
    env = { KEY = "secret-key" },
    columns = 200,
  }
  for round, each in ipairs(PROTOCOLS) do
    local protocol, stream = each[1], wire.streams[each[1]]
    local reads = {
      { id = "a.b:0", name = "read_file", arguments = { path = "a" } },
      { id = "", name = "read_file", arguments = { path = "b.png" } },
    }
    world:reply({ body = stream({ text = "Looking.", signature = "SIG-" .. round, calls = reads }) })
    for _ = 1, 2 do
      world:reply({ body = stream({ text = "Seen " .. round, signature = "END-" .. round, calls = {} }) })
    end
    world:open(setup)
    switch(world, ("my-%s m"):format(protocol), protocol .. " · m")
    equal(world:turn("look at @b.png now"), "done")
    world:see("Seen " .. round)
    world:quit()
    world:open(setup)
    equal(world:turn("again"), "done")
    world:quit()

    for position = 2, 3 do
      local request = world.requests[3 * round - 3 + position]
      equal(wire.check(protocol, request.body), { call = 2 * round, image = 2 * round })
      equal(vim.iter(request.raw:gmatch("SIG%-%d")):totable(), { "SIG-" .. round })
      contains(request.raw, vim.base64.encode(PNG))
      contains(request.head, each[2])
      contains(request.head, each[3])
    end
  end
end)

test("reasoning that the server refuses is dropped for good, and the request sent once more", function(world)
  local signed = { body = wire.streams.anthropic({ text = "Hi.", signature = "SIG", calls = {} }) }
  local refusal =
    failure(400, "Invalid `signature` in `thinking` block. The block is bound to a different conversation.")
  world:open(with_mock({ protocol = "anthropic" }))
  world:reply(signed, refusal, signed, refusal, refusal)
  equal({ world:turn(), world:turn(), world:turn(), #world.requests }, { "done", "done", "error", 5 })
  contains(world.requests[2].raw, "SIG")
  lacks(world.requests[3].raw, "SIG")
end)

test("a model that cannot see still chats", function(world)
  world:open({ files = { ["b.PNG"] = PNG, ["fake.jpg"] = "text" }, columns = 300 })
  world:reply(failure(500, "image input is not supported"))
  equal({ world:turn("@b.PNG and @fake.jpg now"), #world.requests }, { "done", 2 })
  lacks(world.requests[2].raw, "image_url")
  world:see("did not take the images")
  world:see("fake.jpg is no PNG")
end)

test("a rate limit gives a countdown, and then the clean reply", function(world)
  world:open()
  world:reply(failure(429, "slow down", "Retry-After: 2"), { text = "Clean." })
  world:say("go")
  world:see(" s (1/4)")
  equal({ world:finish(), world.requests[1].raw }, { "done", world.requests[2].raw })
  lacks(world:transcript(), "slow down")
end)

for name, body in pairs({
  ["in the stream"] = 'data: {"error":{"message":"Slow down","code":429}}\n\n',
  ["as plain JSON"] = '{"error":{"message":"Rate limit exceeded"}}',
  ["as an empty answer"] = "",
}) do
  test("a passing fault is retried when it comes with status 200, " .. name, function(world)
    world:open()
    world:reply({ body = body })
    equal({ world:turn(), #world.requests }, { "done", 2 })
  end)
end

test("a stream of events without content does not keep a turn waiting", function(world)
  world:open(with_mock({ idle_timeout = 1 }))
  world:reply({ text = vim.list_extend({ "Kept" }, vim.fn["repeat"]({ "" }, 9999)), delay_ms = 50 })
  equal(world:turn(), "error")
  world:see("The server was silent")
  world:see("Kept")
end)

test("a text with an empty list of calls ends the turn, and no arguments mean an empty object", function(world)
  local function stream(delta)
    return { body = 'data: {"choices":[{"finish_reason":"tool_calls","delta":' .. delta .. "}]}\n\n" }
  end
  world:open()
  for _, arguments in ipairs({ "", ',"arguments":""', ',"arguments":null', ',"arguments":"null"', ',"arguments":[]' }) do
    world:reply(stream('{"tool_calls":[{"function":{"name":"artifact_list"' .. arguments .. "}}]}"))
  end
  world:reply(stream('{"content":"Hi.","tool_calls":[]}'))
  equal({ world:turn(), #world.requests }, { "done", 6 })
  equal(world:results(), vim.fn["repeat"]({ "There are none." }, 5))
  equal(select(2, world.requests[6].raw:gsub('"arguments":"{}"', "")), 5)
  contains(world.requests[1].raw, '"properties":{}')
end)

test("a call's signature and a reply's reasoning go back as they came, also after a restart", function(world)
  local signature = { google = { thought_signature = "SIG" } }
  local list = { name = "list_directory", arguments = '{"path":"."}' }
  local both = { { id = "a", ["function"] = list, extra_content = signature }, { id = "b", ["function"] = list } }
  local choice = { delta = { reasoning_content = "hm", tool_calls = both }, finish_reason = "stop" }
  world:open()
  world:reply({ body = "data: " .. vim.json.encode({ choices = { choice } }) .. "\n\n" })
  world:run(calls.read("missing"))
  world:quit()
  world:open()
  world:turn()
  local signed, unreasoned = world:messages()[3], world:messages()[6]
  equal({ signed.tool_calls[1].extra_content, signed.tool_calls[2].extra_content }, { signature })
  equal({ signed.reasoning_content, unreasoned.reasoning_content }, { "hm", "" })
end)

test("retries are bounded, Stop ends them, and Enter tries again", function(world)
  world:open({ columns = 300 })
  for _ = 1, 5 do
    world:reply(failure(503, "overloaded", "Retry-After: 0"))
  end
  equal({ world:turn(), #world.requests }, { "error", 5 })
  world:see("busy or failing (503: overloaded)")
  world:reply(failure(429, "slow down", "Retry-After: 60"))
  world:type("<CR>")
  world:see("Retry in 5")
  world:type("<C-c>")
  equal({ world:finish(), #world.requests }, { "stopped", 6 })
end)

for _, case in ipairs({
  { failure(429, "insufficient_quota"), "Add credit" },
  { failure(404, "no model x"), "Choose one with :HypexModel" },
  { failure(429, "daily limit", "Retry-After: 9000"), "daily limit" },
  { { text = "Kept", hold = true }, "silent for 1 s" },
  { { status = 307, body = "", header = "Location: http://127.0.0.1:1/" }, "redirect to another host" },
}) do
  test("a fault that a retry cannot mend says: " .. case[2], function(world)
    world:open(with_mock({ idle_timeout = case[1].hold and 1 or 60 }))
    world:reply(case[1])
    equal({ world:turn(), #world.requests }, { "error", 1 })
    world:see(case[2])
    world:see(case[1].text or "go")
  end)
end

test("headers and extra fields go out, and a header's value is never shown", function(world)
  world:open(with_mock({
    headers = { ["X-Team"] = "hidden-token" },
    extra_body = { top_k = 3, stream_options = { x = 1 } },
    models = {},
  }))
  world:reply(failure(400, "bad hidden-token"))
  world:turn()
  contains(world.requests[1].head, "x-team: hidden-token")
  equal({ world.requests[1].body.top_k, world.requests[1].body.stream_options }, { 3, { include_usage = true, x = 1 } })
  world:see("bad [key]")
  world:command("HypexSettings")
  world:see("edit the file")
  lacks(table.concat(world:chat_lines("hypex-dialog")), "hidden-token")
end)

test("a proxy carries requests for another host, and none for this machine", function(world)
  local providers = { far = { base_url = "http://model.invalid/v1", model = "m" } }
  world:open({ options = { providers = providers }, env = { HTTP_PROXY = (world.url:gsub("/v1$", "")) } })
  world:turn()
  switch(world, "far m", "far · m")
  world:turn()
  contains(world.requests[1].head, "POST /v1/chat/completions")
  contains(world.requests[2].head, "POST http://model.invalid/v1/chat/completions")
end)

test("the Azure and Gemini presets are set up by their variables", function(world)
  local providers = vim.tbl_extend("error", world:local_presets(), { gemini = { base_url = world.url } })
  local env = {
    GOOGLE_API_KEY = "google-key",
    AZURE_OPENAI_API_KEY = "azure-key",
    AZURE_OPENAI_ENDPOINT = (world.url:gsub("v1$", "")),
  }
  world:open({ options = { providers = providers }, env = env })
  for _, name in ipairs({ "azure", "gemini" }) do
    switch(world, name .. " m", name .. " · m")
    world:reply(failure(400, "enough"))
    world:turn()
  end
  contains(world.requests[1].head, "POST /openai/v1/responses ")
  contains(world.requests[1].head, "Bearer azure-key")
  contains(world.requests[2].head, "x-goog-api-key: google-key")
end)

test("echo_reasoning is set by model, whoever did the reasoning", function(world)
  world:open(with_mock({ models = { scripted = { echo_reasoning = false }, wants = { echo_reasoning = true } } }))
  world:reply({ reasoning = "hm", text = "Hi." })
  equal({ world:turn(), world:turn(), world:messages()[3].reasoning_content }, { "done", "done" })
  switch(world, "wants", "mock · wants")
  world:turn()
  equal(world:messages()[3].reasoning_content, "hm")
end)

test("the footer shows the window, the cache's share and the cost, or that they are unknown", function(world)
  local pricing = { prompt = "0.00001", completion = "0.0001", input_cache_read = "0.000001" }
  world.models = { { id = "scripted" }, { id = "big", context_length = 200000, pricing = pricing } }
  local usage = { prompt_tokens = 10000, completion_tokens = 1000, prompt_tokens_details = { cached_tokens = 8000 } }
  world:open()
  world:reply({ text = "a", usage = usage }, { text = "b", usage = usage })
  world:turn()
  world:see("11k/? · 80% cached · $?")
  switch(world, "big", "11k/200k")
  world:turn()
  world:see("11k/200k · 80% cached · $0.13+?")
end)

test("the model and its effort are chosen by keys, per session, and the last choice is remembered", function(world)
  world.models = { { id = "first" }, { id = "second", context_window = 64000 } }
  local settings = { host_path = world.HOST, providers = { mine = { base_url = world.url } } }
  world:write({ ["../home/.config/hypex/settings.json"] = vim.json.encode(settings) })
  world:open({ options = false })
  world:see("mine · first")
  world:type("<Esc>gM")
  world:see("second  64k")
  world:type("seco<CR>")
  world:see("mine · second")
  world:command("HypexModel effort")
  world:see("Reasoning effort  5/5")
  world:type("hig<CR>")
  world:see("second · high")
  world:turn()
  equal({ world.requests[1].body.model, world.requests[1].body.reasoning_effort }, { "second", "high" })
  world:command("HypexNew")
  world:see("New chat")
  world:turn()
  equal({ world.requests[2].body.model, world.requests[2].body.reasoning_effort }, { "second" })
end)

test("with nothing configured, a provider and its key are asked for, and the key goes to the keychain", function(world)
  local key = "sk-typed-recognisable"
  local providers = vim.tbl_extend("error", world:local_presets(), { groq = { base_url = world.url } })
  local keychain =
    '#!/bin/sh\necho "$@" >>%s/arguments\ncase $1 in store) cat >%s/vault ;; -i) cut -d\\" -f4 >%s/vault ;; *) cat %s/vault ;; esac\n'
  keychain = keychain:gsub("%%s", world:path("../bin"))
  world:write({
    ["../home/.config/hypex/settings.json"] = vim.json.encode({ host_path = world.HOST, providers = providers }),
    ["../bin/secret-tool"] = keychain,
    ["../bin/security"] = keychain,
  })
  world:shell("chmod +x ../bin/*")
  function world.listing(request)
    return request.head:find(key, 1, true) and { body = '{"data":[{"id":"fast"}]}' } or failure(401, "no")
  end
  local setup = { options = false, env = { PATH = world:path("../bin") .. ":" .. vim.env.PATH } }
  world:open(setup)
  world:see("Provider  20/20")
  world:type("groq<CR>")
  world:see("API key for groq")
  world:type("wrong-key<CR>")
  world:see("was refused")
  world:see("API key for groq")
  world:type(key .. "<CR>")
  world:see("Models of groq")
  world:type("<CR>")
  world:see("groq · fast")
  world:turn()
  world:quit()
  world:open(setup)
  world:turn()
  contains(world.requests[2].head, "Bearer " .. key)
  world:command("HypexModel key")
  world:see("API key for groq")
  world:type(key .. "-2<CR>")
  world:see("Models of groq")
  equal(vim.trim(world:read("../bin/vault")), key .. "-2")
  lacks(world:shell("find ../home ../bin/arguments -type f -exec cat {} +"), key)
end)

-- Refuses a request over `limit` bytes, and answers one for a summary.
local function limit_requests(world, limit, message)
  function world.respond(request)
    request.was_refused = #request.raw > limit
    if request.was_refused then
      return failure(400, message or "prompt too long")
    end
    return not request.body.tools and { text = "THE-SUMMARY" } or nil
  end
end

test("near the limit, old tool output is shed before anything is summarised", function(world)
  local setup = with_mock({ context_window = 8000 })
  setup.files = { big = ("0123456789\n"):rep(30000) }
  world:open(setup)
  for _ = 1, 5 do
    world:calls(calls.read("big"))
  end
  limit_requests(world, 32000)
  equal({ world:turn(), #world.requests }, { "done", 6 })
  local results = world:results()
  contains(results[1], "Removed to save context")
  contains(results[5], "left out for lack of room")
  world:see("no longer sent")
end)

test("a history of several windows is summarised in pieces, and stays in the log and on screen", function(world)
  world:open({ files = { ["AGENTS.md"] = "old rule" } })
  for round = 1, 3 do
    world:reply({ text = { ("words "):rep(4000) .. "\n\nreply " .. round } })
    world:turn("question " .. round)
  end
  world:write({ ["AGENTS.md"] = "NEW-RULE" })
  limit_requests(world, 20000)
  equal(world:turn("the last one"), "done")
  local messages = world:messages()
  assert(#messages == 2 and messages[2].content:find("THE%-SUMMARY.*the last one$"))
  contains(messages[1].content, "NEW-RULE")
  contains(world.requests[#world.requests - 1].raw, "reply 3")
  world:quit()
  world:open()
  world:turn("more")
  equal(vim.list_slice(world:messages(), 1, 2), messages)
  contains(world:transcript(), "question 1")
end)

test("an overflow in mid-work is summarised, and the work goes on", function(world)
  world:open({ files = { big = ("0123456789\n"):rep(30000) } })
  world:calls(calls.read("big"))
  limit_requests(world, 16000, "This model's maximum context length is 4000 tokens.")
  equal(world:turn("count the digits"), "done")
  assert(world:messages()[2].content:find("THE%-SUMMARY.*count the digits$"))
  world:see("/4k")
end)

test("a message that cannot fit says so, and the next one works", function(world)
  world:open({ columns = 300 })
  limit_requests(world, 10000)
  world:lua("require('hypex').send(...)", ("long "):rep(4000))
  equal(world:finish(), "error")
  world:see("Take it back with :HypexRewind")
  equal(world:turn("short"), "done")
end)

test("/compact summarises on request, keeps the history if that fails, and can be rewound", function(world)
  world:open()
  equal(world:turn("/compact"), "error")
  world:see("nothing to summarise")
  world:type("<C-u>")
  world:turn("first")
  world:turn("second")
  world:reply({ text = "" })
  equal({ world:turn("/compact the names"), world:draft() }, { "error", "/compact the names" })
  limit_requests(world, math.huge)
  equal({ world:turn(""), #world.requests }, { "done", 4 })
  contains(world.requests[4].raw, "the names")
  assert(world:sent("third"):find("How to work.*THE%-SUMMARY.*third$"))
  for _, draft in ipairs({ "third", "second\n\nthird" }) do
    world:command("HypexRewind")
    world:wait("the rewind", function()
      return world:draft() == draft
    end)
  end
  world:sent("")
  equal(world:messages()[2].content, "first")
end)

test("a server that reads far less than it was sent is pointed out", function(world)
  world:open({ columns = 300 })
  world:reply({ text = "Hm.", usage = { prompt_tokens = 4096 } })
  world:lua("require('hypex').send(...)", ("word\n"):rep(8000))
  world:see("The server read 4096 of about")
end)
