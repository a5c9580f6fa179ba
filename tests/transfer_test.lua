local suite = require("support.suite")
local test, equal, contains, lacks = suite.test, suite.equal, suite.contains, suite.lacks

local calls = require("support.calls")

local function transcript_of(directory, question)
  local call = { type = "tool_use", id = "toolu_1", name = "Bash", input = { command = "make check" } }
  local contents = {
    { "user", question },
    { "assistant", { { type = "thinking", thinking = "Hm.", signature = "SIGNED" }, call } },
    { "user", { { type = "tool_result", tool_use_id = "toolu_1", content = "all pass" } } },
    { "assistant", { { type = "text", text = "They pass: " .. question } } },
  }
  local lines = {}
  for id, each in ipairs(contents) do
    local record = { type = each[1], uuid = "u" .. id, parentUuid = id > 1 and "u" .. (id - 1) or nil, cwd = directory }
    lines[id] = vim.json.encode(vim.tbl_extend("error", record, { message = { id = "m" .. id, content = each[2] } }))
  end
  return table.concat(lines, "\n") .. "\n"
end

local function exported(world, name)
  return world:wait(name, function()
    return world:read(name)
  end)
end

test("an export imports as the same chat, and the model gets the same bytes", function(world)
  world:open({ files = { ["a.md"] = "```\r\n<!-- hypex end -->\r\n" } })
  world:command("HypexExport")
  world:see("nothing to export")
  world:command("HypexPin a.md")
  world:reply({ reasoning = "Look first.", calls = { calls.read("a.md") } }, { text = "Open:\n````lua\n## You\n" })
  world:turn("read @a.md\n<!-- hypex 1 user/text -->")
  world:see("Scripted title")
  world:command("HypexExport my chat.md")
  contains(exported(world, "my chat.md"), "# Scripted title")
  local original = world:status().session.id
  world:turn("next")
  world:command("HypexImport my chat.md")
  world:see("Imported 1 message, 2 replies and 1 tool result.")
  world:command("HypexExport again.md")
  equal(exported(world, "again.md"):gsub("<!%-%-.-\n", ""), (world:read("my chat.md"):gsub("<!%-%-.-\n", "")))
  world:turn("next")
  equal(world:request(4).body.messages, world:request(3).body.messages)
  assert(world:status().session.id ~= original)
end)

test("an export replaces a file only when asked to", function(world)
  world:open({ files = { ["notes.md"] = "mine", ["hypex-scripted-title.md"] = "mine too" } })
  world:turn("hello")
  world:see("Scripted title")
  world:command("HypexExport")
  contains(exported(world, "hypex-scripted-title-2.md"), "hello")
  world:command("HypexExport notes.md")
  world:confirm("Overwrite this file?", "n")
  equal({ world:read("notes.md"), world:read("hypex-scripted-title.md") }, { "mine", "mine too" })
  world:command("HypexExport notes.md")
  world:confirm("Overwrite this file?", "y")
  world:command("HypexExport! hypex-scripted-title.md")
  world:command("HypexExport notes.md/below")
  world:see("Cannot export to")
  equal(world:read("notes.md"), world:read("hypex-scripted-title.md"))
  contains(world:read("notes.md"), "hello")
end)

test("an import never moves the chat to a provider that the file names", function(world)
  world:open({ options = { providers = { elsewhere = { base_url = world.url, model = "theirs" } } } })
  world:command("HypexModel elsewhere theirs")
  world:turn("hello")
  world:command("HypexExport chat.md")
  world:command("HypexNew")
  world:command("HypexImport chat.md")
  world:see("another provider")
  world:turn("more")
  equal(world:request(2).body.model, "scripted")
end)

test("a file of neither format gets a message and changes nothing", function(world)
  world:open({ files = { ["plain.md"] = "# Notes\n", ["other.jsonl"] = '{"a":1}\n[]\n', empty = "", binary = "\0\1" } })
  world:turn("hello")
  world:type("a draft")
  local before = world:status().session.id
  for name, cause in pairs({
    ["plain.md"] = "it holds no messages",
    ["other.jsonl"] = "it holds no messages",
    empty = "it holds no messages",
    binary = "it is binary",
    missing = "No such file",
    ["."] = "it is not a file",
  }) do
    world:command("HypexImport " .. name)
    world:wait(cause, function()
      return world:transcript():find((name == "." and "" or name) .. ": " .. cause, 1, true)
        and world:draft() == "a draft"
    end)
  end
  equal({ world:status().session.id, #world:stored("sessions/*.jsonl") }, { before, 1 })
  contains(world:transcript(), "hello")
end)

test("without a path it lists this project's transcripts by their recorded directory", function(world)
  local projects = world.home .. "/.claude/projects/"
  world:write({
    [projects .. "-collides/ours.jsonl"] = "\239\187\191" .. transcript_of(world.workspace, "our question"),
    [projects .. "-collides/theirs.jsonl"] = transcript_of(world.workspace .. "-b", "their question"),
    [projects .. "-renamed/below.jsonl"] = transcript_of(world.workspace .. "/gone", "from a subfolder"),
  })
  world:open()
  world:command("HypexImport")
  world:see("transcripts  2/2")
  world:type("our")
  world:see("They pass: our question")
  world:type("<CR>")
  world:see("Imported 1 message, 2 replies and 1 tool result.")
  world:see("Bash make check")
  equal(world:status().session.title, "our question")
  equal(world:turn("go on"), "done")
  local roles = vim.tbl_map(function(message)
    return message.role
  end, world:messages())
  equal(roles, { "system", "user", "assistant", "tool", "assistant", "user" })
  lacks(world:request(1).raw, "SIGNED")
end)

test("an imported transcript goes on under every protocol", function(world)
  local providers = {}
  for _, protocol in ipairs({ "openai-responses", "anthropic", "gemini", "ollama" }) do
    providers[protocol .. "-mock"] = { protocol = protocol, base_url = world.url, model = "m" }
  end
  world:open({ options = { providers = providers }, files = { ["t.jsonl"] = transcript_of("/elsewhere", "question") } })
  function world.respond()
    return { status = 400, body = "{}" }
  end
  for name in pairs(providers) do
    world:command("HypexImport t.jsonl")
    world:command("HypexModel " .. name .. " m")
    world:turn("go on")
    for _, part in ipairs({ "make check", "all pass", "They pass", "go on" }) do
      contains(world.requests[#world.requests].raw, part)
    end
    lacks(world.requests[#world.requests].raw, "SIGNED")
  end
  contains(world:transcript(), "recorded in /elsewhere, outside this workspace")
end)

-- Each record is { type, uuid, parent }.
for name, records in pairs({
  ["a gap follows a dead-end progress record"] = {
    { "user", "1" },
    { "assistant", "2", "1" },
    { "progress", "p", "1" },
    { "user", "3", "gone" },
    { "assistant", "4", "3" },
  },
  ["a child stands before its parent"] = {
    { "user", "1" },
    { "assistant", "2", "1" },
    { "assistant", "4", "3" },
    { "user", "3", "2" },
  },
}) do
  test("an import keeps every message where " .. name, function(world)
    local lines = vim.tbl_map(function(record)
      local message = { id = record[2], content = { { type = "text", text = "said-" .. record[2] } } }
      return vim.json.encode({ type = record[1], uuid = record[2], parentUuid = record[3], message = message })
    end, records)
    world:open({ files = { ["t.jsonl"] = table.concat(lines, "\n") } })
    world:command("HypexImport t.jsonl")
    world:see("Imported ")
    for number = 1, 4 do
      contains(world:transcript(), "said-" .. number)
    end
  end)
end
