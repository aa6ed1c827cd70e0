@echo off
rem Mines for the Neptune node on this machine. Open http://127.0.0.1:9788/ to watch it.
rem
rem To mine for a relay instead, put these after "set FLAGS=", with your own values:
rem     --node http://relay-host:9790 --token YOUR_TOKEN --worker rig1
rem To try the cards with no node, put --demo there.
set FLAGS=

cd /d "%~dp0"
tip5-gpu.exe mine --require-gpu --api 9788 %FLAGS%
pause
