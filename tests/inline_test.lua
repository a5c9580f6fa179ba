local suite = require("support.suite")
local test, equal, contains = suite.test, suite.equal, suite.contains

local SOURCE = "function f()\r\n  wait(1)\r\n  wait(1)\r\nend\r\n"

test("the lines are rewritten in place with no chat, under their rules, for review and undo", function(world)
  world:start({
    files = { ["a.lua"] = SOURCE, [".hypex/steering/r.md"] = "---\nglob: '*.lua'\n---\nNever block." },
    edit = "a.lua",
  })
  world:reply({ text = "Here:\n\n```lua\nawait(1)\ndone()\n```\n\nUse `x`.", hold = true })
  world:type("3GV:HypexEdit make this | async<CR>")
  world:see("Hypex is rewriting")
  contains(world:request(1).raw, "Never block.")
  contains(world:request(1).raw, "make this | async")
  world:type("ggO-- mine<Esc>")
  world:see("-- mine")
  world:request(1).release()
  equal(world:finish(), "done")
  equal(world:read("a.lua"), "-- mine\r\nfunction f()\r\n  wait(1)\r\n  await(1)\r\n  done()\r\nend\r\n")
  world:see_no("Hypex is rewriting")
  equal(
    { world:eval("line('.')"), world:eval("bufnr('hypex://chat')->win_findbuf()"), world:events("HypexApproval") },
    { 1, {}, {} }
  )
  world:restore("]hghr")
  equal(world:read("a.lua"), "-- mine\r\n" .. SOURCE)
  world:restore(":HypexRedoCheckpoint<CR>")
  world:restore("<C-M-z>")
  equal({ world:read("a.lua"), world:eval("getline(1)") }, { SOURCE, "-- mine" })
end)

test("a refusal, a cut-off answer, lines that changed and Plan mode leave the file alone", function(world)
  world:start({ files = { ["a.lua"] = SOURCE }, edit = "a.lua" })
  for expected, reply in pairs({
    ["The model said: I cannot"] = { text = "I cannot do that." },
    ["The model said: ```lua"] = { text = "```lua\nawait(" },
    ["empty or cut off"] = { text = "await(", finish = "length" },
  }) do
    world:reply(reply)
    world:command("2HypexEdit async")
    equal(world:finish(), "error")
    world:see(expected)
  end
  world:reply({ text = "await(1)", hold = true })
  world:command("2HypexEdit async")
  world:request(4)
  world:type("2GA -- mine<Esc>")
  world:see("-- mine")
  world:request(4).release()
  equal(world:finish(), "error")
  world:see("changed meanwhile")
  world:command("HypexPlan")
  world:command("2HypexEdit async")
  world:see("Plan mode changes nothing")
  equal({ world:read("a.lua"), #world.requests }, { SOURCE, 4 })
end)

test("a model that edits with a tool instead is not applied twice", function(world)
  world:start({ files = { ["a.lua"] = SOURCE }, edit = "a.lua", options = { run_mode = "auto" } })
  world:calls(require("support.calls").edit("a.lua", "f()", "g()"))
  world:command("1HypexEdit rename")
  equal({ world:finish(), world:read("a.lua") }, { "done", (SOURCE:gsub("f%(", "g(")) })
end)
