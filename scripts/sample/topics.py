"""The sample's topics: who does what to which things.

A verb is `base`, `base/past` or `base/past/participle`. An underscore stands for a space.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Topic:
    name: str
    roles: str
    verbs: str
    things: str
    modifiers: str


TOPICS = (
    Topic(
        "Buildings",
        "architect engineer mason builder surveyor merchant mayor bishop carpenter landowner",
        """build/built design restore rebuild/rebuilt open demolish widen repair extend complete
        plan/planned renovate inspect finance commission strengthen enlarge survey construct erect
        decorate convert reopen dedicate fortify modernise reinforce remodel/remodelled dismantle
        pave whitewash insulate inaugurate occupy lease vacate furnish redesign relocate""",
        """bridge tower library lighthouse cathedral castle dam tunnel canal harbour station chapel
        theatre mill palace viaduct warehouse school hospital fountain pier stadium temple market
        aqueduct barn observatory museum prison arcade granary abbey reservoir hotel town_hall""",
        "stone iron timber brick northern royal public marble coastal concrete medieval covered",
    ),
    Topic(
        "Science",
        "chemist physicist astronomer biologist doctor geologist professor student botanist",
        """discover describe identify measure isolate analyse study observe classify name detect
        photograph examine catalogue investigate document sample weigh date locate find/found report
        collect preserve recognise rediscover characterise scan/scanned label/labelled track predict
        simulate compare reclassify extract notice spot/spotted trace verify""",
        """comet mineral enzyme fossil virus moth particle protein asteroid orchid beetle compound
        isotope nebula fungus meteorite crystal hormone lichen pulsar alloy gene parasite skeleton
        pigment toxin galaxy salamander fern bacterium molecule coral element species""",
        "rare toxic faint tropical magnetic ancient marine giant unstable alpine luminous tiny",
    ),
    Topic(
        "Books",
        "novelist poet editor historian translator critic printer scholar journalist playwright",
        """write/wrote/written publish translate edit illustrate print revise review adapt annotate
        draft compile abridge ban/banned copy dictate finish proofread/proofread read/read quote
        reprint rewrite/rewrote/rewritten summarise transcribe censor bind/bound index serialise
        praise criticise begin/began/begun reject submit/submitted circulate recite reissue""",
        """novel poem memoir dictionary essay atlas play biography diary pamphlet anthology letter
        manuscript chronicle fable textbook article script encyclopedia almanac ballad thesis
        cookbook sermon trilogy guidebook story book report grammar manifesto""",
        "comic historical unfinished satirical short romantic travel epic anonymous bilingual",
    ),
    Topic(
        "Music and film",
        "composer singer pianist director violinist producer conductor drummer actor dancer",
        """compose record perform conduct arrange direct produce sing/sang/sung stage release play
        rehearse revive orchestrate broadcast/broadcast premiere remix choreograph film present
        introduce promote shorten rework distribute narrate sponsor preview host popularise""",
        """symphony opera album song concerto ballet anthem sonata musical overture lullaby waltz
        documentary comedy cantata hymn quartet serenade soundtrack drama requiem suite thriller""",
        "choral festive folk jazz solo popular experimental lively solemn debut acoustic tragic",
    ),
    Topic(
        "Art",
        "painter sculptor collector dealer curator potter weaver goldsmith duchess engraver",
        """paint carve buy/bought sell/sold steal/stole/stolen donate exhibit recover frame clean
        acquire draw/drew/drawn sketch unveil auction forge inherit lend/lent borrow hide/hid/hidden
        damage insure appraise display engrave gild polish return smuggle authenticate varnish
        create make/made bequeath purchase retouch ship/shipped lose/lost take/took/taken""",
        """portrait statue mural tapestry vase fresco altarpiece mosaic bust landscape necklace
        crown mask goblet etching medal carpet sculpture painting brooch urn casket miniature""",
        "bronze golden silver wooden ivory priceless ceramic jade unsigned glass copper ornate",
    ),
    Topic(
        "Business",
        "banker grocer investor manager trader accountant lawyer entrepreneur brewer tailor",
        """found establish start run/ran/run manage close expand buy/bought sell/sold join register
        leave/left own lead/led rename reorganise audit sue rescue fund head chair launch supply
        restructure advise nationalise revive dissolve visit license back oversee/oversaw/overseen
        advertise mortgage liquidate diversify incorporate transform operate""",
        """company bakery bank brewery factory newspaper airline shop firm shipyard restaurant
        pharmacy dairy foundry studio agency charity cooperative vineyard cafe bookshop clinic club
        academy magazine workshop laundry tannery nursery society orchestra""",
        "family local textile shipping private regional small thriving national rival struggling",
    ),
    Topic(
        "Inventions",
        "inventor mechanic programmer clockmaker pilot technician designer nurse electrician",
        """invent patent test develop improve demonstrate assemble install manufacture refine devise
        calibrate upgrade modify simplify perfect market program/programmed fix replace order
        debug/debugged automate redesign adjust overhaul rewire use activate disconnect
        unplug/unplugged deploy maintain engineer pioneer evaluate approve certify recall""",
        """engine telescope pump clock camera battery radio loom turbine calculator compass boiler
        microscope printer robot sensor generator furnace typewriter valve compiler glider lamp
        thermometer database tractor elevator antenna bicycle machine computer telephone""",
        "electric steam portable automatic hydraulic solar mechanical digital rotary wireless",
    ),
    Topic(
        "Exploration",
        "explorer captain sailor climber navigator general admiral scout geographer colonel",
        """explore map/mapped reach cross climb chart claim sight capture defend conquer besiege
        abandon circle invade patrol/patrolled guard settle colonise attack evacuate liberate raid
        seize surround annex blockade approach excavate traverse rule govern search enter bypass
        reclaim surrender retake/retook/retaken inspect tour""",
        """island glacier valley strait peak desert cave river lagoon plateau fort volcano canyon
        peninsula reef forest pass bay province citadel marsh ridge delta oasis crater lake""",
        "remote frozen southern uncharted rocky narrow barren eastern western misty steep inner",
    ),
    Topic(
        "Public life",
        "senator judge minister queen king governor diplomat councillor president ambassador",
        """sign propose draft announce approve veto ratify repeal amend negotiate oppose support
        defend enforce withdraw/withdrew/withdrawn endorse block debate revoke suspend issue adopt
        challenge uphold/upheld overturn denounce renew accept cancel/cancelled postpone explain
        abolish authorise enact implement proclaim question condemn""",
        """treaty law charter budget decree constitution reform tax petition bill agreement truce
        policy amendment contract tariff alliance verdict pension embargo statute plan pact""",
        "trade peace secret controversial federal emergency temporary housing education land",
    ),
    Topic(
        "Sport",
        "runner swimmer cyclist coach skater rower sprinter referee jockey fencer",
        """win/won lose/lost organise host enter judge dominate finish attend watch sponsor start
        hold/held postpone miss lead/led officiate televise promote boycott contest reschedule
        supervise coordinate interrupt quit/quit cover""",
        """marathon race tournament championship regatta final match relay rally derby contest
        festival competition triathlon parade exhibition conference ceremony cup""",
        "annual junior national winter amateur indoor international charity chess tennis summer",
    ),
    Topic(
        "Daily life",
        "neighbour teacher farmer gardener cook student uncle aunt postman shopkeeper",
        """find/found buy/bought wash carry bring/brought drop/dropped mend borrow deliver
        wrap/wrapped break/broke/broken hide/hid/hidden move pack fetch keep/kept store lose/lost
        choose/chose/chosen forget/forgot/forgotten see/saw/seen leave/left send/sent receive rent
        return unpack empty scrub/scrubbed grab/grabbed load unload lift check bury dry swap/swapped
        get/got throw/threw/thrown put/put fill""",
        """basket ladder suitcase kettle blanket umbrella parcel guitar lantern wallet mirror box
        bucket jacket kite notebook sofa teapot toolbox backpack trunk cradle key ball hat car boat
        piano phone camera""",
        "red blue green heavy battered spare yellow leather broken dusty striped favourite",
    ),
    Topic(
        "Food and farming",
        "chef baker farmer cook grower innkeeper fisherman beekeeper",
        """bake cook serve prepare taste eat/ate/eaten make/made order season roast share deliver
        sell/sold slice garnish reheat freeze/froze/frozen sample invent photograph weigh""",
        """cake pie loaf stew pudding tart soup dinner feast pastry casserole omelette curry
        sandwich pizza breakfast""",
        "lemon apple spicy chocolate wedding mushroom almond cheese pumpkin plum savoury",
    ),
)
