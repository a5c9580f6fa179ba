-- Collects the tests of one file and runs each in a fresh world.
local World = require("support.world")

local M = {}

local tests = {}

function M.test(name, body)
  table.insert(tests, { name = name, body = body })
end

-- A test that cannot run without that program says so.
function M.test_with(program, name, body)
  table.insert(tests, { name = name, body = body, lacks = vim.fn.executable(program) == 0 and program })
end

function M.equal(actual, expected)
  if not vim.deep_equal(actual, expected) then
    error(("expected %s\n     got %s"):format(vim.inspect(expected), vim.inspect(actual)), 2)
  end
end

function M.contains(text, part)
  if not text:find(part, 1, true) then
    error(("expected %q in:\n%s"):format(part, text:sub(1, 1200)), 2)
  end
end

function M.lacks(text, part)
  if text:find(part, 1, true) then
    error(("expected no %q in:\n%s"):format(part, text:sub(1, 1200)), 2)
  end
end

function M.run(file, pattern)
  for _, test in ipairs(tests) do
    local title = file:gsub("_test.lua", ": ") .. test.name
    if title:find(pattern, 1, true) and test.lacks then
      io.write("skipped, for want of ", test.lacks, ": ", title, "\n")
    elseif title:find(pattern, 1, true) then
      local world = World.new()
      local passed, failure = xpcall(function()
        test.body(world)
        world:assert_no_error_shown()
      end, debug.traceback)
      io.write(passed and "ok " or "FAILED ", title, "\n")
      if not passed then
        local own_frames = failure:gsub("\n\t[^\n]*support/[^\n]*", ""):gsub("\n\t%[C%][^\n]*", "")
        io.write(own_frames, "\n", world:describe(), "\n")
      end
      world:destroy()
    end
  end
end

return M
