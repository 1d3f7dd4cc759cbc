{
  description = "A stand-in for nixpkgs, backed by the host's tools, for where it cannot be fetched";

  outputs =
    _:
    let
      lib = import ./lib.nix;
    in
    {
      inherit lib;
      legacyPackages = lib.genAttrs [
        "x86_64-linux"
        "aarch64-linux"
        "x86_64-darwin"
        "aarch64-darwin"
      ] (import ./packages.nix lib);
    };
}
