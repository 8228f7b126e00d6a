from cdmirt.cli import main

raise SystemExit(main())
