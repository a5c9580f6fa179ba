local suite = require("support.suite")
local test, equal = suite.test, suite.equal

local edit = require("support.calls").edit

local function numbered(count, ending)
  local lines = {}
  for number = 1, count do
    lines[number] = "line " .. number .. ";" .. ending
  end
  return table.concat(lines)
end

test("a buffer that is read in slices keeps every line, and its unsaved text", function(world)
  local files = { even = numbered(10000, "\r\n"), odd = numbered(10001, "\n") }
  world:open({ files = files, edit = "even", options = { run_mode = "auto" } })
  world:to_code()
  world:type("GAQ<Esc>:edit odd<CR>")
  world:run(edit("even", "line 5001;", "x"), edit("odd", "line 10001;", "x"))
  assert(world:read("even") == files.even:gsub("line 5001;", "x"):gsub("\r\n$", "Q\r\n"))
  assert(table.concat(world:lines("odd"), "\n") .. "\n" == files.odd:gsub("line 10001;", "x"))
end)

test("a change between two slices is not lost", function(world)
  world:open({ files = { long = numbered(12000, "\n") }, edit = "long" })
  local first, second = unpack(world:lua([[
    local read, id = require("hypex.editor.buffers").text, vim.fn.bufnr("long")
    local first = read({ id = id, max_bytes = 1e6, slices_read = 0 })
    vim.api.nvim_buf_set_lines(id, 0, 1, true, { "typed" })
    return { first, read({ id = id, max_bytes = 1e6, slices_read = 1 }) }
  ]]))
  equal(first, { slices_read = 1 })
  assert(second.unsaved == numbered(12000, "\n"):gsub("^line 1;", "typed"))
end)

test("an edit in a thousand places leaves the cursor, marks and signs on their lines", function(world)
  world:open({ files = { long = numbered(1000, "\nold\n") }, edit = "long", options = { run_mode = "auto" } })
  world:to_code()
  world:type("9Gma11G")
  world:command("call sign_define('stop', {'text': 'B'}) | call sign_place(1, '', 'stop', '', {'lnum': 8})")
  local function replace_all(old, new)
    world:run({ "edit_file", { path = "long", old_string = old, new_string = new, replace_all = true } })
  end
  replace_all("old", "new")
  equal(world:eval("sign_getplaced('')[0].signs[0].lnum"), 8)
  replace_all("new", "two\nlines")
  equal(world:eval([=[[getline("'a"), getline('.')]]=]), { "line 5;", "line 6;" })
  assert(table.concat(world:lines("long"), "\n") .. "\n" == numbered(1000, "\ntwo\nlines\n"))
end)
