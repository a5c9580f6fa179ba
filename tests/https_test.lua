local suite = require("support.suite")
local equal, contains = suite.equal, suite.contains

local RELAY = [[
const [folder, port] = process.argv.slice(1), read = (name) => fs.readFileSync(`${folder}/${name}`);
const relay = (socket) => socket.on("error", () => {}).pipe(net.connect(port, "127.0.0.1")).pipe(socket);
const server = tls.createServer({ key: read("server.key"), cert: read("server.pem") }, relay);
server.listen(0, "127.0.0.1", () => console.log(`port ${server.address().port}.`));
]]

-- Puts TLS in front of the scripted model, under an authority of its own.
local function secure_url(world)
  local certify = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 "
  world:shell(certify .. "-subj /CN=authority -keyout authority.key -out authority.pem")
  world:shell(
    certify
      .. "-subj /CN=server -keyout server.key -out server.pem -CA authority.pem -CAkey authority.key"
      .. " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
  )
  local said = ""
  world:spawn({ "node", "-e", RELAY, world.workspace, world.url:match(":(%d+)") }, function(output)
    said = said .. output
  end)
  return ("https://127.0.0.1:%s/v1"):format(world:wait("the relay", function()
    return said:match("port (%d+)%.")
  end))
end

suite.test_with("openssl", "a server is reached only if the system trusts its certificate", function(world)
  local options = { providers = { mock = { base_url = secure_url(world) } } }
  world:open({ options = options })
  equal({ world:turn(), #world.requests }, { "error", 0 })
  contains(world:transcript(), "certificate is not trusted")
  world:quit()

  world:open({ options = options, env = { SSL_CERT_FILE = world:path("authority.pem") } })
  equal({ world:turn(), #world.requests }, { "done", 1 })
end)
