# nixpkgs' CPython with the wheels of runtime/lock.json.
{
  autoPatchelfHook,
  fetchPypi,
  lib,
  makeWrapper,
  pkgs,
  stdenv,
  # Chooses more packages from nixpkgs' Python set. Where both have one, the locked wheel wins.
  extraPackages ? null,
}:
let
  lock = lib.importJSON ../runtime/lock.json;
  python = pkgs."python${builtins.replaceStrings [ "." ] [ "" ] lock.python}";
  inherit (stdenv.hostPlatform) isLinux system;

  wheels = builtins.filter (wheel: wheel.system == "any" || wheel.system == system) lock.wheels;
  digline = builtins.head (builtins.filter (wheel: wheel.name == "digline") wheels);

  fetchWheel =
    { file, sha256, ... }:
    let
      field = builtins.elemAt (builtins.match "([^-]+)-([^-]+)-([^-]+)-([^-]+)-([^-]+)\\.whl" file);
    in
    fetchPypi {
      inherit sha256;
      format = "wheel";
      pname = field 0;
      version = field 1;
      dist = field 2;
      python = field 2;
      abi = field 3;
      platform = field 4;
    };
  # pip reads a wheel's tags from its name, which a store path prefixes with a hash.
  linkWheel = wheel: "ln -s ${fetchWheel wheel} wheels/${wheel.file}";

  linkExtraPackages = lib.optionalString (extraPackages != null) ''
    echo 'import site; site.addsitedir("${python.withPackages extraPackages}/${python.sitePackages}")' \
      > $packages/extra-packages.pth
  '';
in
stdenv.mkDerivation {
  pname = "digline-runtime";
  inherit (digline) version;

  nativeBuildInputs = [ makeWrapper ] ++ lib.optionals isLinux [ autoPatchelfHook ];
  buildInputs = lib.optionals isLinux [ stdenv.cc.cc.lib ];
  dontUnpack = true;
  dontStrip = true;

  installPhase = ''
    runHook preInstall
    venv=$out/libexec/venv
    packages=$venv/${python.sitePackages}

    mkdir wheels
    ${builtins.concatStringsSep "\n" (map linkWheel wheels)}
    ${python.interpreter} -m venv $venv
    pip="$venv/bin/python -I -m pip --no-cache-dir --disable-pip-version-check"
    $pip install --quiet --no-index --no-deps --no-compile wheels/*.whl
    $pip check
    $pip uninstall --quiet --yes pip
    cp ${../runtime/overlay/stdlib/sitecustomize.py} $packages/sitecustomize.py
    # The store resets file times, which would void ordinary .pyc files.
    $venv/bin/python -I -m compileall -q -f --invalidation-mode unchecked-hash $packages
    ${linkExtraPackages}

    makeWrapper $venv/bin/python $out/bin/python \
      --unset PYTHONPATH --unset PYTHONHOME --set PYTHONNOUSERSITE 1
    ln -s python $out/bin/python3
    makeWrapper $out/bin/python $out/bin/digline --add-flags "-P -m digline.cli"
    runHook postInstall
  '';

  meta = {
    description = "The Python and the digline that digline-mcp measures with";
    mainProgram = "digline";
  };
}
