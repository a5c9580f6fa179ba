local suite = require("support.suite")
local test, equal, contains, lacks = suite.test, suite.equal, suite.contains, suite.lacks

local AUTO = { run_mode = "auto" }

local edit = require("support.calls").edit

local function numbered(count)
  local lines = {}
  for number = 1, count do
    lines[number] = "line " .. number .. ";\n"
  end
  return table.concat(lines)
end

for _, case in ipairs({
  { "CRLF endings", "a\r\nb\r\nc\r\n", "a\nb", "x\ny", "x\r\ny\r\nc\r\n", { "x", "y", "c" } },
  { "mixed endings", "a\r\nb\nc\r\n", "b", "x", "a\r\nx\nc\r\n", { "a\r", "x", "c\r" } },
  { "legacy bytes", "n=1\n# \252\n", "n=1", "n=2", "n=2\n# \252\n", { "n=2", "# ü" } },
  { "a BOM", "\239\187\191n=1\n", "n=1", "n=2", "\239\187\191n=2\n", { "n=2" } },
  { "no final newline", "a\nb", "a", "x", "x\nb", { "x", "b" } },
  { "tabs", "f\n\treturn 1\n", "    return 1", "    return 2", "f\n\treturn 2\n", { "f", "\treturn 2" } },
  { "the rest of a line", "    return a + b\n", "a + b", "a - b", "    return a - b\n", { "    return a - b" } },
}) do
  local what, before, old, new, after, lines = unpack(case)
  test("an edit keeps " .. what .. ", open or not, and is one undo step", function(world)
    world:open({ files = { open = before, closed = before }, edit = "open", options = AUTO })
    local original = world:lines("open")
    world:run(edit("open", old, new), edit("closed", old, new))
    equal({ world:read("open"), world:read("closed"), world:lines("open") }, { after, after, lines })
    world:to_code()
    equal(world:eval("&modified"), 0)
    world:command("checktime")
    world:type("u")
    equal(world:lines("open"), original)
    world:command("setlocal nofixendofline | write")
    equal(world:read("open"), before)
  end)

  test("an edit keeps " .. what .. " in a buffer with unsaved changes", function(world)
    world:open({ files = { open = before }, edit = "open", options = AUTO })
    world:to_code()
    world:type("ggIQ<Esc>")
    world:run(edit("open", old, new))
    local bom = before:match("^\239\187\191") or ""
    equal(
      world:read("open"),
      bom .. (what == "the rest of a line" and "    Q" .. after:sub(5) or "Q" .. after:sub(#bom + 1))
    )
  end)
end

test("invented or ambiguous text is refused with the real lines", function(world)
  local file = "function f()\n  real()\nend\nx = 1\nx = 1\n"
  world:open({ files = { ["a.lua"] = file } })
  local invented, ambiguous =
    world:run(edit("a.lua", "function f()\n  fake()\nend", ""), edit("a.lua", "x = 1", "x = 2"))
  contains(invented, "reads:\nfunction f()\n  real()")
  contains(ambiguous, "lines 4, 5")
  equal({ world:read("a.lua"), world:events("HypexApproval") }, { file, {} })
end)

test("links and modes survive", function(world)
  world:write({ ["real.sh"] = "echo 1\n", private = "a\n", twin = "a\n" })
  world:shell("chmod 755 real.sh; chmod 600 private; ln -s real.sh run; ln twin hard")
  world:open({ edit = "run", options = AUTO })
  world:command("1wincmd w | split twin")
  world:run(edit("run", "1", "2"), { "write_file", { path = "private", content = "b" } }, edit("twin", "a", "c"))
  equal(vim.uv.fs_readlink(world:path("run")), "real.sh")
  equal({ world:read("real.sh"), world:read("private"), world:read("hard") }, { "echo 2\n", "b\n", "c\n" })
  equal(
    { vim.fn.getfperm(world:path("real.sh")), vim.fn.getfperm(world:path("private")) },
    { "rwxr-xr-x", "rw-------" }
  )
  equal(world:lines("run"), { "echo 2" })
  equal(world:shell("ls -A | grep -vx .hypex"), "hard\nprivate\nreal.sh\nrun\ntwin\n")
end)

test("what is typed while an edit waits is kept, and the card and the log say that it is saved", function(world)
  world:open({ files = { ["a.txt"] = numbered(30) }, edit = "a.txt" })
  world:propose(edit("a.txt", "line 20;", "twenty"))
  world:to_code()
  world:type("ggOtyped<Esc>")
  world:see("also saves your unsaved changes")
  world:answer("y")
  world:finish()
  local expected = "typed\n" .. numbered(30):gsub("line 20;", "twenty")
  equal({ world:read("a.txt"), world:eval("&modified"), world:eval("line('.')") }, { expected, 0, 1 })
  contains(world:transcript(), "saved your unsaved changes")
  world:type("u")
  equal(world:lines("a.txt"), vim.split("typed\n" .. numbered(30), "\n", { trimempty = true }))
end)

test("an edit that lands during Insert mode is an undo step of its own", function(world)
  world:open({ files = { ["a.txt"] = "one\ntwo\n" }, edit = "a.txt" })
  world:propose(edit("a.txt", "one", "zero\n1"))
  world:to_code()
  world:type("GAx")
  world:lua("require('hypex').answer('allow')")
  world:finish()
  world:type("y<Esc>")
  equal(world:lines("a.txt"), { "zero", "1", "twoxy" })
  world:type("uu")
  equal(world:lines("a.txt"), { "one", "twox" })
end)

for _, case in ipairs({
  { "overlaps it", edit("a.txt", "one", "1"), "ciwuno<Esc>", { "uno", "two" } },
  { "adds a match for replace_all", edit("a.txt", "one", "1", true), "oone<Esc>", { "one", "one", "two" } },
  { "would be overwritten", { "write_file", { path = "a.txt", content = "new" } }, "Gox<Esc>", { "one", "two", "x" } },
}) do
  test("a waiting change fails when the user's typing " .. case[1], function(world)
    world:open({ files = { ["a.txt"] = "one\ntwo\n" }, edit = "a.txt" })
    world:propose(case[2])
    world:to_code()
    world:type(case[3])
    world:answer("y")
    world:finish()
    contains(world:results()[1], "changed while this call waited")
    equal({ world:read("a.txt"), world:lines("a.txt") }, { "one\ntwo\n", case[4] })
  end)
end

test("formatters do not run on the agent's writes, and the user's next write does not prompt", function(world)
  world:open({ files = { ["a.py"] = "x = 'a'\n" }, edit = "a.py", options = AUTO })
  world:command([[autocmd BufWritePre * silent %s/'/"/ge]])
  world:run(edit("a.py", "'a'", "'b'"), edit("a.py", "'b'", "'c'"))
  equal(world:read("a.py"), "x = 'c'\n")
  world:command("1wincmd w | write")
  equal(world:read("a.py"), 'x = "c"\n')
end)

test("a command sees an edit to a closed or hidden file", function(world)
  world:open({ files = { closed = "a\n", hidden = "a\n" }, edit = "hidden", options = AUTO })
  world:command("1wincmd w | enew")
  local _, _, output =
    world:run(edit("closed", "a", "b"), edit("hidden", "a", "c"), { "run_command", { command = "cat *" } })
  equal({ output, world:lines("hidden") }, { "b\nc\n[exit code 0]", { "c" } })
end)

test("write_file refuses a file that changed since the model read it, also after a restart", function(world)
  local write = { "write_file", { path = "a.txt", content = "model\n" } }
  world:open({ files = { ["a.txt"] = "one\ntwo\n" }, options = AUTO })
  world:run({ "read_file", { path = "a.txt" } })
  world:quit()
  world:open({ files = { ["a.txt"] = "one\ntwo\nuser\n" }, options = AUTO })
  local _, refused = world:run(edit("a.txt", "one", "1"), write)
  contains(refused, "changed since you read it")
  equal(world:read("a.txt"), "1\ntwo\nuser\n")
  world:run({ "read_file", { path = "a.txt" } }, write)
  equal(world:read("a.txt"), "model\n")
end)

test("a new file lands in the buffer that waits for it", function(world)
  world:open({ edit = "deep/new.txt", options = AUTO })
  contains(world:run({ "write_file", { path = "deep/new.txt", content = "a\nb\n" } }), "Created deep/new.txt")
  world:command("1wincmd w | checktime | write")
  equal({ world:lines("deep/new.txt"), world:read("deep/new.txt") }, { { "a", "b" }, "a\nb\n" })
end)

test("a file that changed on disk under an unsaved buffer is not written", function(world)
  world:open({ files = { ["a.txt"] = "one\n" }, edit = "a.txt", options = AUTO })
  world:to_code()
  world:type("otyped<Esc>")
  world:write({ ["a.txt"] = "one\nelsewhere\n" })
  for _ = 1, 2 do
    contains(world:run(edit("a.txt", "one", "1")), "changed on disk while its buffer has unsaved changes")
  end
  equal({ world:read("a.txt"), world:lines("a.txt") }, { "one\nelsewhere\n", { "one", "typed" } })
end)

test("an edit builds on the disk where an unmodified buffer is stale", function(world)
  world:open({ files = { ["a.txt"] = "one\n" }, edit = "a.txt", options = AUTO })
  world:write({ ["a.txt"] = "zero\none\n" })
  world:run(edit("a.txt", "one", "1"))
  equal({ world:read("a.txt"), world:lines("a.txt") }, { "zero\n1\n", { "zero", "1" } })
end)

test("reads and searches see unsaved buffers", function(world)
  world:open({ files = { ["a.txt"] = "disk\n", ["src/b.txt"] = numbered(5) }, edit = "a.txt" })
  world:to_code()
  world:type("ccneedle<Esc>")
  local read, found, range, listed = world:run(
    { "read_file", { path = "a.txt" } },
    { "search_codebase", { pattern = "needle|disk" } },
    { "read_file", { path = "src/b.txt", start_line = 2, end_line = 3 } },
    { "list_directory", { path = "." } }
  )
  equal(read, "[a.txt, lines 1-1 of 1; with unsaved changes]\nneedle\n")
  equal({ found, listed }, { "a.txt:1: needle", "a.txt\nsrc/" })
  equal(range, "[src/b.txt, lines 2-3 of 5]\nline 2;\nline 3;\n")
end)

test("a call that cannot work gets a clear result, and the turn goes on", function(world)
  world:write({ binary = "\0\1", long = numbered(30000), locked = "a" })
  world:shell("dd if=/dev/zero of=huge bs=1 count=0 seek=5000000000; mkfifo pipe; chmod 444 locked")
  world:open({ options = AUTO })
  local cases = {
    { { "teleport" }, 'no tool "teleport"' },
    { { "read_file" }, "missing field `path`" },
    { { "read_file", { path = "long", start_line = "x" } }, "start_line: invalid type" },
    { { "read_file", "[1]" }, "not a JSON object" },
    { { "write_file", '{"path": "half", "content": "ab' }, "cut off" },
    { { "read_file", { path = "missing" } }, "does not exist" },
    { { "read_file", { path = "binary" } }, "is binary" },
    { { "read_file", { path = "huge" } }, "too large" },
    { { "read_file", { path = "pipe" } }, "not a regular file" },
    { { "read_file", { path = "." } }, "is a folder" },
    { { "read_file", { path = "long" } }, "go on with start_line=2001" },
    { { "read_file", { path = "long", start_line = 99999 } }, "has lines 1 to 30000" },
    { { "search_codebase", { pattern = "(" } }, "not a valid regular expression" },
    { { "search_codebase", { pattern = "line" } }, "cut at 100 matches" },
    { edit("locked", "a", "b"), "read-only" },
  }
  local calls = vim.tbl_map(unpack, cases)
  local results = { world:run(unpack(calls)) }
  for index, case in ipairs(cases) do
    contains(results[index], case[2])
  end
  lacks(world:shell("ls"), "half")
  world:see("Done.")
end)

for _, case in ipairs({
  { "an open completion menu", "Goal<C-n>", "p<Esc>", { "1", "2", "3", "alpha", "alps", "alp" } },
  { "a Visual selection", "2GVj", "d", { "1", "2", "3" } },
}) do
  test("an edit above " .. case[1] .. " leaves it on its own lines", function(world)
    world:open({ files = { a = "old\nalpha\nalps\n" }, edit = "a", options = AUTO })
    world:command("1wincmd w | set completeopt=menuone,noselect")
    world:type(case[2])
    world:run(edit("a", "old", "1\n2\n3"))
    world:type(case[3])
    equal(world:lines("a"), case[4])
  end)
end

test("a conflict that Neovim has already warned of still stops an edit, and a reload does not", function(world)
  world:open({ files = { a = "old\n" }, edit = "a", options = AUTO })
  world:write({ a = "old\nreloaded\n" })
  world:command("1wincmd w | checktime")
  world:type("otyped<Esc>")
  contains(world:run(edit("a")), "Changed a")
  world:type("omore<Esc>")
  world:write({ a = "new\nelsewhere\n" })
  world:type(":checktime<CR>")
  world:see("[O]K")
  world:type("o")
  world:command("messages clear")
  contains(world:run(edit("a", "new", "newer")), "changed on disk while")
  equal(world:read("a"), "new\nelsewhere\n")
end)

test("an edit that the buffer cannot take writes nothing", function(world)
  world:open({ files = { a = "old \252\n" }, edit = "a", options = AUTO })
  world:command("1wincmd w | set nowrite")
  contains(world:run(edit("a")), "'nowrite'")
  world:type(":set write<CR>q:")
  contains(world:run(edit("a")), "command-line window")
  world:type(":HypexTimeline<CR>")
  world:turn()
  world:type(":quit<CR>")
  world:see("Timeline  2/2")
  equal(world:read("a"), "old \252\n")
end)
