local suite = require("support.suite")
local test, test_with, equal, contains, lacks = suite.test, suite.test_with, suite.equal, suite.contains, suite.lacks

local edit = require("support.calls").edit

local FILES = {
  ["main.lua"] = 'local lib = require("lib")\nprint("😀", lib.greet())\nlocal greet = 1\nprint(greet)\n',
  ["lib.lua"] = "local M = {}\n\nfunction M.greet()\n  return 1\nend\n\nreturn M\n",
  ["broken.lua"] = "local a = = 1\nlocal b = 2\nlocal c = 3\nreturn a, b, c\n",
  [".env"] = "greet=secret\n",
}

local function with_server(world)
  world:open({ files = FILES, edit = "main.lua", options = { run_mode = "auto", diagnostics_wait_ms = 4000 } })
  world:lua([[vim.lsp.start({
    cmd = { "lua-language-server", "--logpath=" .. vim.env.HOME .. "/log", "--metapath=" .. vim.env.HOME .. "/meta" },
    root_dir = vim.fn.getcwd(),
  }, { bufnr = vim.fn.bufnr("main.lua") })]])
  world:patiently(world.wait, world, "the server", function()
    return world
      :run({ "find_definition", { symbol = "greet", path = "main.lua", line = 2 } })
      :find("language server%]\nlib.lua:3")
  end)
end

test_with("lua-language-server", "the errors that an edit brings go back with its result, open or not", function(world)
  with_server(world)
  local result = world:run(edit("main.lua", "print(greet)", "print(greet"))
  contains(result, "New errors after this change:\nmain.lua:4:")
  world:see("new error")
  lacks(world:run(edit("main.lua", "local lib", "\nlocal lib")), "New errors")

  result = world:run(edit("broken.lua", "c = 3", "c = 'open"))
  contains(result, "broken.lua:3:")
  lacks(result, "broken.lua:1:")
  contains(world:run({ "get_diagnostics", { path = "broken.lua" } }), "broken.lua:1:")
  contains(world:run({ "get_diagnostics" }), "main.lua:5:")
  equal(world:eval("bufloaded('broken.lua')"), 0)
end)

test_with("lua-language-server", "references come from the server, also from a file that is not open", function(world)
  with_server(world)
  local expected =
    '[found by the language server]\nlib.lua:3: function M.greet()\nmain.lua:2: print("😀", lib.greet())'
  equal({
    world:run(
      { "find_references", { symbol = "M.greet", path = "lib.lua" } },
      { "find_references", { symbol = "greet" } }
    ),
  }, { expected, expected })
  equal(world:eval("bufloaded('lib.lua')"), 0)
end)

test("without a server the index answers, and says that it goes by name", function(world)
  world:open({ files = FILES })
  local results = {
    world:run(
      { "find_definition", { symbol = "greet" } },
      { "find_references", { symbol = "greet", path = "lib.lua" } },
      { "find_definition", { symbol = "nothing" } },
      { "get_diagnostics", { path = "broken.lua" } },
      { "find_references", { symbol = "greet", path = ".env" } }
    ),
  }
  equal(results[1], "[found by name]\nlib.lua:3: function M.greet()")
  contains(results[2], "main.lua:4: print(greet)")
  lacks(results[2], "secret")
  contains(results[3], "Nothing was found")
  contains(results[4], "no running language server covers")
  contains(results[5], "holds secrets")
end)

test("a server that is asked for its diagnostics works, and a silent one costs only the wait", function(world)
  world:open({ files = FILES, edit = "main.lua", options = { run_mode = "auto", diagnostics_wait_ms = 2000 } })
  world:lua([[vim.lsp.start({ name = "pull", cmd = function()
    return { notify = function() return true end, is_closing = function() return false end, terminate = function() end,
      request = function(method, parameters, answer)
        if method == "initialize" then
          answer(nil, { capabilities = { diagnosticProvider = vim.empty_dict(), textDocumentSync = 1 } })
        elseif method == "textDocument/diagnostic" and not vim.g.silent then
          local at = { line = 0, character = 0 }
          local is_bad = vim.fn.readblob(vim.uri_to_fname(parameters.textDocument.uri)):find("BAD")
          answer(nil, { kind = "full", items = is_bad and { { range = { start = at, ["end"] = at }, message = "is bad" } } or {} })
        end
        return true, 1
      end }
  end }, { bufnr = vim.fn.bufnr("main.lua") })]])
  contains(world:run(edit("main.lua", "= 1", "= BAD")), "main.lua:1:1: error: is bad")
  world:lua("vim.g.silent = true")
  equal(world:run(edit("lib.lua", "1", "BAD")), "Changed lib.lua from line 4 (+1 -1).")
end)
