from listbias.cli import main

raise SystemExit(main())
