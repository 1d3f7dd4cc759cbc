# The server, pointed at a runtime in the store.
{
  callPackage,
  makeWrapper,
  runCommand,
  runtime,
  server,
}:
runCommand "digline-mcp-${server.version}"
  {
    nativeBuildInputs = [ makeWrapper ];
    meta = { inherit (server.meta) description license mainProgram; };
    # digline-mcp.withPackages (ps: [ ps.requests ])
    passthru.withPackages =
      extraPackages:
      callPackage ./package.nix {
        inherit server;
        runtime = runtime.override { inherit extraPackages; };
      };
  }
  ''
    makeWrapper ${server}/bin/digline-mcp $out/bin/digline-mcp --set DIGLINE_MCP_RUNTIME ${runtime}
  ''
