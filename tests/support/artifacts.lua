-- What the tests of artifacts and of the hub share.
local M = {}

-- npm's own settings pass through, and its cache outlives the test's home.
function M.open(world, setup)
  setup = setup or {}
  local env =
    { npm_config_cache = world.ROOT .. "/target/npm-cache", npm_config_userconfig = vim.fs.normalize("~/.npmrc") }
  for name, value in pairs(vim.fn.environ()) do
    env[name] = (name:lower():find("^npm_config_") or name:lower():find("_proxy$") or name == "NODE_EXTRA_CA_CERTS")
        and value
      or env[name]
  end
  world:open(vim.tbl_deep_extend("keep", setup, { options = { run_mode = "auto" }, env = env }))
end

function M.create(kind, title, content, id)
  return { "artifact_create", { kind = kind, title = title, content = content, id = id } }
end

function M.update(id, content)
  return { "artifact_update", { id = id, content = content } }
end

-- Has the agent make it, and gives the preview's URL.
function M.make(world, ...)
  world:run(M.create(...))
  return vim.iter(world:events("HypexArtifact")):last().data.url
end

function M.browsed(world, index)
  return world:wait("a page to be opened", function()
    return world:eval("g:opened")[index]
  end)
end

-- Gives the status and the body.
function M.curl(world, url, ...)
  local done
  vim.system({ "curl", "--silent", "--noproxy", "*", "--write-out", "%{http_code}", url, ... }, {}, function(result)
    done = result.stdout
  end)
  world:wait("curl", function()
    return done
  end)
  return tonumber(done:sub(-3)), done:sub(1, -4)
end

return M
