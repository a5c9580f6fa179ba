local suite = require("support.suite")
local test, equal, contains, lacks = suite.test, suite.equal, suite.contains, suite.lacks

local function roles(messages)
  return table.concat(
    vim.tbl_map(function(message)
      return message.role
    end, messages),
    " "
  )
end

test("the tour takes its project from failing tests to passing ones, by keys alone", function(world)
  world:shell("cp '" .. world.ROOT .. "'/scripts/tour/project/* .")
  world:start({ init = world.ROOT .. "/scripts/tour/init.lua", edit = "slug.lua", env = { HYPEX_HOST = world.HOST } })
  world:see("Make the tests pass")
  world:type("<CR>")
  world:see("scripted tour, not a model")
  for _, after in ipairs({ "(exit code 1)", "(+2 -1)", "(exit code 0)" }) do
    world:see("Tab to answer")
    world:type("<Tab>y")
    world:see(after)
  end
  world:see("local joined")
  equal(world:shell("nvim --clean -l slug_test.lua"), "All tests pass.\n")
end)

test("the prompt has the profile and the active editor, and later turns only append what changed", function(world)
  world:open({ files = { ["a.lua"] = "first file\nsecond line\n", ["b.lua"] = "other file\n" }, edit = "a.lua" })
  world:turn("one")
  local system = world:messages()[1].content
  for _, part in ipairs({ "You are Hypex", "a.lua, cursor on line 1 of 2", "first file" }) do
    contains(system, part)
  end
  assert(#world.requests[1].raw < 10000)
  world:turn("two")
  equal(world:messages()[4].content, "two")
  world:command("1wincmd w | 2")
  world:turn("three")
  contains(world:messages()[6].content, "cursor on line 2")
  lacks(world:messages()[6].content, "first file")
  world:command("edit b.lua | HypexPlan")
  world:turn("four")
  contains(world:messages()[8].content, "other file")
  world:command("HypexMode approve | .Hypex five")
  world:finish()
  contains(world:messages()[10].content, "## Plan mode\n\nNo longer applies")
  contains(world:messages()[10].content, "## Selection\n\nb.lua, lines 1-1")
  for index = 2, #world.requests do
    local earlier = world.requests[index - 1].raw:sub(1, -3)
    equal(world.requests[index].raw:sub(1, #earlier), earlier)
  end
end)

test("prompt_updates = rebuild rewrites the system prompt instead", function(world)
  world:open({ files = { a = "first file", b = "other file" }, edit = "a", options = { prompt_updates = "rebuild" } })
  world:turn()
  world:command("1wincmd w | edit b")
  world:turn("two")
  contains(world:messages()[1].content, "other file")
  equal(world:messages()[4].content, "two")
end)

test("a message sent during a turn reaches the model at the next step", function(world)
  world:open()
  world:reply(
    { text = "Looking.", hold = true, calls = { { "list_directory", { path = "." } } } },
    { text = "More.", hold = true }
  )
  world:say("go")
  world:see("Looking.")
  world:say("also this")
  world:see("Queued: also this")
  world.requests[1].release()
  world:see("More.")
  equal({ roles(world:messages()), world:messages()[5].content }, { "system user assistant tool user", "also this" })
  world:see_no("Queued")
  world:say("and this")
  world:see("Queued: and this")
  world.requests[2].release()
  equal({ world:finish(), world:messages()[7].content, #world:events("HypexTurnStart") }, { "done", "and this", 1 })
end)

test("the loop pauses at its limit, says so, and Enter continues", function(world)
  world:open()
  for _ = 1, 21 do
    world:calls({ "list_directory", { path = "." } })
  end
  equal({ world:turn(), #world.requests }, { "limit", 20 })
  world:see("limit of 20 steps")
  world:see("Enter continues")
  world:type("<CR>")
  equal({ world:finish(), #world.requests }, { "done", 22 })
end)

test("reads run together, and a write waits for the reads before it", function(world)
  world:open({ files = { a = "old", [".env"] = "secret" } })
  local read = { "read_file", { path = "a" } }
  world:propose({ "read_file", { path = ".env" } }, read, { "write_file", { path = "a", content = "new" } }, read)
  world:see("✓ read_file a")
  world:answer("n")
  world:answer("y")
  world:finish()
  contains(world:results()[2], "old")
  contains(world:results()[4], "new")
end)

for _, case in ipairs({ { "before the first token", {} }, { "in mid-reply", { text = "Half a" } } }) do
  test("Stop " .. case[1] .. " closes the connection and hands back the queue", function(world)
    world:open()
    world:reply({ text = case[2].text, hold = true })
    world:say("go")
    local request = world:request(1)
    world:see(case[2].text or "Waiting for the model")
    world:say("queued")
    world:type("draft<C-c>")
    equal(world:finish(), "stopped")
    world:wait("the connection to close", function()
      return request.closed
    end)
    equal({ world:draft(), #world.requests, world:status().busy }, { "queued\n\ndraft", 1, false })
    world:turn("")
    equal(
      { roles(world:messages()), world:messages()[3].content },
      { "system user assistant user", case[2].text or "(no reply)" }
    )
  end)
end

test("a fault is one line in the chat, and partial text is kept", function(world)
  world:open({ columns = 240 })
  world:reply({ text = "Partial", finish = false }, { status = 400, body = '{"error":{"message":"it\\nbroke"}}' })
  world:reply({ text = "Long", finish = "length" })
  equal({ world:turn(), world:turn(), world:turn() }, { "error", "error", "done" })
  for _, text in ipairs({
    "Partial",
    "The reply was cut off: the stream ended",
    "answered 400: it broke",
    "output limit",
  }) do
    world:see(text)
  end
  equal(world:messages()[3].content, "Partial")
end)

test("calls that keep being cut off end the turn", function(world)
  world:open({ options = { run_mode = "auto" } })
  for _ = 1, 5 do
    world:reply({ calls = { { "write_file", '{"path":"a","content":"ha' } }, finish = "length" })
  end
  equal({ world:turn(), #world.requests, world:read("a") }, { "error", 3 })
end)

test("a model that cannot call tools still chats", function(world)
  world:open()
  world:reply({ status = 400, body = '{"error":{"message":"tiny does not support tools"}}' })
  equal({ world:turn(), world:turn(), #world.requests }, { "done", "done", 3 })
  world:see("cannot call tools")
  equal(world.requests[3].body.tools, nil)
end)

test("a queued message that cannot go out comes back with those behind it, and the turn goes on", function(world)
  world:open()
  world:reply({ text = "Looking.", hold = true, calls = { { "list_directory", { path = "." } } } })
  world:say("go")
  world:see("Looking.")
  for _, message in ipairs({ "fine", "/nonsense now", "and then" }) do
    world:lua("require('hypex').send(...)", message)
    world:see("Queued: " .. message)
  end
  world.requests[1].release()
  equal({ world:finish(), world:draft() }, { "done", "/nonsense now\n\nand then" })
  equal(roles(world:messages()), "system user assistant tool user")
end)
