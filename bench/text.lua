-- Generated inputs.
local M = {}

local SYLLABLES = vim.split("ba ce di fo gu ha je ki lo mu na pe qui ro su ta ve wi xo zu", " ")

function M.word()
  local syllables = {}
  for index = 1, math.random(1, 4) do
    syllables[index] = SYLLABLES[math.random(#SYLLABLES)]
  end
  return table.concat(syllables)
end

function M.joined(count, separator, make)
  local parts = {}
  for index = 1, count do
    parts[index] = make(index)
  end
  return table.concat(parts, separator)
end

function M.words(count)
  return M.joined(count, " ", M.word)
end

function M.code(lines)
  return M.joined(lines, "", function(number)
    return ('local %s_%d = %s("%s", %d) -- %s\n'):format(M.word(), number, M.word(), M.word(), number, M.word())
  end)
end

-- Prose and code, in blocks of 20 lines.
function M.markdown(lines)
  return M.joined(math.ceil(lines / 20), "", function()
    local prose = M.joined(4, "", function()
      return ("%s **%s** and `%s` %s.\n\n"):format(M.words(4), M.word(), M.word(), M.words(3))
    end)
    return prose .. "```lua\n" .. M.code(9) .. "```\n\n"
  end)
end

-- Lines of 40 characters of two cells each, an emoji among them.
function M.wide(lines)
  return M.joined(lines, "\n", function()
    return vim.fn.nr2char(math.random(0x1F600, 0x1F637))
      .. M.joined(39, "", function()
        return vim.fn.nr2char(math.random(0x4E00, 0x9FA5))
      end)
  end)
end

-- Pieces of about `bytes` each, cut between characters.
function M.tokens(text, bytes)
  local tokens, first = {}, 1
  while first <= #text do
    local last = (text:find("[^\128-\191]", first + bytes) or #text + 1) - 1
    table.insert(tokens, text:sub(first, last))
    first = last + 1
  end
  return tokens
end

function M.source_path(number)
  return ("src/part%d/file%d.py"):format(number / 50, number)
end

-- Source files by path, 50 to a folder. File N defines `entry_N`, then nine more functions.
function M.project(count)
  local files = {}
  for number = 1, count do
    files[M.source_path(number)] = M.joined(10, "\n", function(index)
      local name = index == 1 and "entry_" .. number or M.word() .. "_" .. M.word()
      return ('def %s():\n    return "%s"\n'):format(name, M.words(6))
    end)
  end
  return files
end

return M
